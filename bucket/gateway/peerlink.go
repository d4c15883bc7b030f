package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/writelock"
)

const (
	locksRoute      = garage.RoutePrefix + "v1/locks"
	maxMessageBytes = 32 << 20
	// peerTimeout holds up no write while another peer answers.
	peerTimeout = 3 * time.Second
	peerRetry   = 250 * time.Millisecond
	// viewRetries is how many failed messages go by between two readings of a silent member's address.
	viewRetries = 20
)

var errNoAddress = errors.New("its address is not known")

// peerLink keeps one other member up to date with this gateway's locks. It has one message under way at a time, so the
// writes that arrive meanwhile share the next.
type peerLink struct {
	node  string
	locks *locks
	token string
	log   *slog.Logger
	// remote is nil until Garage has told the member's address.
	remote atomic.Pointer[garage.Client]
	due    signal
	stop   context.CancelFunc
}

// moveTo keeps the client of an address that has not changed, since that spaces out the calls to its Garage.
func (p *peerLink) moveTo(address netip.Addr, transport http.RoundTripper) {
	endpoint := "https://" + netip.AddrPortFrom(address.Unmap(), Port).String()
	if remote := p.remote.Load(); remote != nil {
		if present, _ := remote.Gateway(); present == endpoint {
			return
		}
	}
	p.remote.Store(garage.New(endpoint, p.token, transport))
}

func (p *peerLink) run(ctx context.Context) {
	failures := 0
	for {
		err := p.catchUp(ctx)
		if ctx.Err() != nil {
			return
		}
		p.logChange(failures > 0, err)
		if err != nil {
			if failures%viewRetries == 0 {
				p.locks.viewWanted.raise()
			}
			failures++
			_ = sleep(ctx, peerRetry)
			continue
		}
		failures = 0
		select {
		case <-p.due:
		case <-ctx.Done():
		}
	}
}

func (p *peerLink) logChange(wasSilent bool, err error) {
	switch {
	case err != nil && !wasSilent:
		p.log.Warn("Another replica's gateway does not answer", "node", p.node, "error", err)
	case err == nil && wasSilent:
		p.log.Info("Another replica's gateway answers", "node", p.node)
	}
}

// catchUp sends the member one message, if it is behind.
func (p *peerLink) catchUp(ctx context.Context) error {
	p.locks.mu.Lock()
	table := p.locks.table
	if !table.IsBehind(p.node) {
		p.locks.mu.Unlock()
		return nil
	}
	message := table.MessageTo(p.node)
	revision := table.Revision()
	p.locks.mu.Unlock()

	reply, err := p.send(ctx, message)
	p.locks.change(func(t *writelock.Table) {
		now := time.Now()
		switch {
		case err == nil:
			err = t.NoteReply(revision, reply, now)
		case isOutdatedGateway(err):
			t.NoteOutdated(p.node, revision, now)
			err = nil
		}
		if err != nil {
			t.NoteSilence(p.node, now)
		}
	})
	return err
}

func (p *peerLink) send(ctx context.Context, message writelock.Message) (reply writelock.Message, _ error) {
	remote := p.remote.Load()
	if remote == nil {
		return reply, errNoAddress
	}
	endpoint, client := remote.Gateway()
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	body, _ := json.Marshal(message) // Strings and numbers always encode.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint+locksRoute, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Authorization", "Bearer "+p.token)
	response, err := client.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxMessageBytes)); err != nil {
		return reply, err
	}
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("%s: %.200s", response.Status, body)
	}
	return reply, json.Unmarshal(body, &reply)
}

// answerPeer is the other end of peerLink.send.
func (l *locks) answerPeer(w http.ResponseWriter, r *http.Request) {
	var message, reply writelock.Message
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxMessageBytes)).Decode(&message)
	if err == nil {
		l.change(func(t *writelock.Table) { reply, err = t.Answer(message, time.Now()) })
	}
	if err != nil {
		writeJSON(w, http.StatusBadRequest, garage.Error{Code: "InvalidRequest", Message: err.Error()})
		return
	}
	writeJSON(w, http.StatusOK, reply)
}
