package sandbox

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const pollInterval = 50 * time.Millisecond

// Poll calls check until it passes. If ctx ends first, it returns check's last error.
func Poll(ctx context.Context, check func(context.Context) error) error {
	var last error
	backoff := wait.Backoff{Duration: pollInterval / 5, Factor: 2, Cap: 4 * pollInterval, Steps: math.MaxInt}
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil { // The error of a call that was cut short says nothing.
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(backoff.Step()):
		}
	}
}

func (s *Sandbox) await(ctx context.Context, what string, check func(context.Context) error) error {
	if err := Poll(ctx, check); err != nil {
		return fmt.Errorf("gave up waiting for %s (see %s): %w", what, s.path("logs"), err)
	}
	return nil
}

// loopback ignores the environment's proxy.
var loopback = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}

func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := loopback.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

func itoa(n int) string { return strconv.Itoa(n) }
