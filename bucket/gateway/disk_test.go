package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
	"github.com/platformd/platformd/bucket/internal/quota"
	"github.com/platformd/platformd/bucket/internal/s3error"
)

func TestWithNoFreshFigureWritesGet503(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		guard := &diskGuard{status: func(context.Context) (garage.Status, error) {
			if down.Load() {
				return garage.Status{}, errors.New("down")
			}
			return garage.Status{}, nil
		}}
		_, err := guard.awaitSurvey(t.Context())
		require.NoError(t, err)
		down.Store(true)
		time.Sleep(quota.MaxSurveyAge)
		_, err = guard.awaitSurvey(t.Context())
		require.Equal(t, http.StatusServiceUnavailable, s3error.From(err).Status)
		require.ErrorContains(t, err, "not known")
	})
}

func TestALongUploadStopsWhenAPeerFillsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var peerFree atomic.Int64
		peerFree.Store(1 << 40)
		guard := &diskGuard{
			disk: quota.Disk{Floor: 1 << 30},
			measure: func() (Volume, error) {
				return Volume{Space: garage.Space{Available: 1 << 40}, FreeFiles: 1 << 30}, nil
			},
			status: func(context.Context) (garage.Status, error) {
				peer := garage.Node{Up: true, Role: &garage.Role{Capacity: 1}, Data: &garage.Space{Available: peerFree.Load()}}
				return garage.Status{Nodes: []garage.Node{peer, peer}}, nil
			},
		}
		peers, err := guard.awaitSurvey(t.Context())
		require.NoError(t, err)
		reservation, err := guard.reserve(4*progressStep, peers)
		require.NoError(t, err)
		upload := &meteredUpload{content: bytes.NewReader(make([]byte, 4*progressStep)), reservation: reservation}
		_, err = io.CopyN(io.Discard, upload, 2*progressStep)
		require.NoError(t, err)
		peerFree.Store(1 << 28)
		time.Sleep(quota.MaxSurveyAge)
		_, err = io.Copy(io.Discard, upload)
		require.ErrorContains(t, err, "InsufficientStorage")
	})
}
