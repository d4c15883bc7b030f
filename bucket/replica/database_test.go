package replica

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
)

const pageSize = 4096

// garble overwrites length bytes of a file.
func garble(path string, offset, length int) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(sandboxtest.Noise("garbled", length), int64(offset))
	return errors.Join(err, file.Close())
}

func garblePageWith(path, text string) error {
	content, err := os.ReadFile(path)
	at := bytes.LastIndex(content, []byte(text))
	if err != nil || at < 0 {
		return errors.Join(err, errors.New("no page has the text"))
	}
	return garble(path, at/pageSize*pageSize, pageSize)
}

// withSnapshot returns a stopped node with one bucket. Its database is the snapshot's copy, so no write-ahead log covers
// for a page that a test damages.
func withSnapshot(t *testing.T) (n *node, id string) {
	n = newNode(t, 1)
	n.start()
	n.applyLayout()
	n.addBucket("before")
	id = n.id()
	require.NoError(t, n.client.SnapshotAndWait(t.Context()))
	n.stop()
	restored, err := n.keeper.shelf.restore(n.keeper.shelf.newest())
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(filepath.Join(n.data, restored.KeptIn)))
	return n, id
}

func TestADamagedDatabaseStopsGarageUntilItIsRestored(t *testing.T) {
	for name, test := range map[string]struct {
		damage       func(database string) error
		whileRunning bool
		cause        string
	}{
		"cut in half":                {damage: func(db string) error { return os.Truncate(db, 60*pageSize) }, cause: "malformed"},
		"a garbled header":           {damage: func(db string) error { return garble(db, 0, 100) }, cause: "not a database"},
		"an unknown format":          {damage: func(db string) error { return garble(db, 44, 4) }, cause: "unsupported file format"},
		"a garbled page of rows":     {damage: func(db string) error { return garblePageWith(db, "before") }, cause: "malformed"},
		"empty":                      {damage: func(db string) error { return os.Truncate(db, 0) }, cause: "is an empty file"},
		"deleted with its folder":    {damage: func(db string) error { return os.RemoveAll(filepath.Dir(db)) }, cause: "is gone"},
		"deleted while it is in use": {damage: os.Remove, whileRunning: true, cause: "is gone|was replaced"},
		"garbled while it is in use": {damage: func(db string) error { return garble(db, 0, 1<<20) }, whileRunning: true, cause: "is corrupt"},
	} {
		t.Run(name, func(t *testing.T) {
			n, id := withSnapshot(t)
			snapshots := n.keeper.shelf.list()
			if test.whileRunning {
				n.start()
				n.addBucket("after")
			}
			require.NoError(t, test.damage(databaseFile(n.data)))
			if !test.whileRunning {
				n.start()
			}
			require.Regexp(t, test.cause, n.awaitDamage())
			require.False(t, answers(t.Context(), n.keeper.client))

			n.stop()
			n.start()
			require.Regexp(t, test.cause, n.awaitDamage(), "a restart forgets nothing")
			require.Error(t, n.client.SnapshotAndWait(t.Context()))
			require.Equal(t, snapshots, n.keeper.shelf.list())

			damaged, readErr := os.ReadFile(databaseFile(n.data))
			restored, err := n.client.RestoreSnapshot(t.Context())
			require.NoError(t, err)
			require.ErrorContains(t, <-n.ended, "restored from the snapshot")
			if readErr == nil {
				kept, err := os.ReadFile(filepath.Join(n.data, restored.KeptIn, databaseName))
				require.NoError(t, err)
				require.True(t, bytes.Equal(damaged, kept))
			}

			n.stop()
			n.start()
			require.Equal(t, id, n.id())
			n.applyLayout()
			require.Equal(t, []string{"before"}, n.buckets())
			_, err = n.client.RestoreSnapshot(t.Context())
			require.ErrorContains(t, err, "not damaged")
		})
	}
}

func TestADamagedSnapshotIsPassedOver(t *testing.T) {
	n, _ := withSnapshot(t)
	n.start()
	n.addBucket("after")
	require.NoError(t, n.client.SnapshotAndWait(t.Context()))
	n.stop()
	snapshots := n.keeper.shelf.list()
	require.NoError(t, garblePageWith(filepath.Join(snapshots[0].dir, databaseName), "after"))

	restored, err := n.keeper.shelf.restore(snapshots[0].TakenAt)
	require.NoError(t, err)
	require.Equal(t, snapshots[1].TakenAt, restored.Snapshot)
	require.Len(t, restored.Skipped, 1)

	require.NoError(t, os.Truncate(filepath.Join(snapshots[1].dir, databaseName), pageSize))
	_, err = n.keeper.shelf.restore(snapshots[0].TakenAt)
	require.ErrorContains(t, err, "no snapshot that can be used")
	require.FileExists(t, databaseFile(n.data))
}

func TestASnapshotLeavesTheFloorFree(t *testing.T) {
	n := newNode(t, 1)
	n.floor = 1 << 60
	n.start()
	n.applyLayout()
	require.ErrorContains(t, n.client.SnapshotAndWait(t.Context()), "no room")
}

func TestAKillLongAfterAVerdictIsNoProof(t *testing.T) {
	output := &garageOutput{}
	output.read("Error: DB error: Sqlite: file is not a database")
	require.NotEmpty(t, output.lastWords(time.Now()))
	require.Empty(t, output.lastWords(time.Now().Add(time.Hour)))
}

func TestOnlyAProofCondemnsTheDatabase(t *testing.T) {
	n := newNode(t, 1)
	n.garage = filepath.Join(n.scratch, "garage")
	require.NoError(t, os.WriteFile(n.garage, []byte(`#!/bin/sh
echo '2026-01-01T00:00:00.0Z ERROR r2d2: unable to open database file'
echo '2026-01-01T00:00:00.0Z  WARN garage_table::sync: Remote error: DB error: Sqlite: database disk image is malformed'
echo 'Error: DB error: Sqlite: database or disk is full'
exit 1
`), 0o700))
	require.NoError(t, prepareVolume(n.data, 1))
	k, err := n.newKeeper(n.rootSecret, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	require.ErrorContains(t, n.superviseGarage(t.Context(), n.rootSecret, k), "keeps ending")
	require.NoError(t, k.damageError())
}

func FuzzGaragesOutputIsReadInAnyPieces(f *testing.F) {
	f.Add("first\nError: DB error: Sqlite: file is not a database\nlast", 20)
	f.Add(strings.Repeat("x", 2*maxLineBytes)+"\n", maxLineBytes+1)
	f.Fuzz(func(t *testing.T, text string, cut int) {
		read := func(pieces ...string) string {
			guard := &databaseGuard{suspected: newSignal()}
			output := &garageOutput{out: io.Discard, guard: guard, badBlock: newSignal()}
			output.answered.Store(true)
			for _, piece := range pieces {
				_, _ = output.Write([]byte(piece))
			}
			require.LessOrEqual(t, len(output.line), maxLineBytes)
			return output.lastVerdict
		}
		cut = min(max(cut, 0), len(text))
		require.Equal(t, read(text), read(text[:cut], text[cut:]))
	})
}
