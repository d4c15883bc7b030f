package usage

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"time"
)

// volumeStats is the little that we need of the kubelet's type of that name.
type volumeStats struct {
	Claim *struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"pvcRef"`
	Time       time.Time `json:"time"`
	Capacity   uint64    `json:"capacityBytes"`
	Used       *uint64   `json:"usedBytes"`
	Available  *uint64   `json:"availableBytes"`
	Inodes     uint64    `json:"inodes"`
	InodesUsed uint64    `json:"inodesUsed"`
}

// maxVolumeList bounds one pod's list of volumes.
const maxVolumeList = 256 << 10

// decodeSummary decodes only the pods' lists of volumes. Nine tenths of a summary are other figures, and even to skip
// those with encoding/json would be most of the daemon's work at rest. A key cannot be mistaken for text in a string,
// where its quotes would be escaped.
func (r Report) decodeSummary(body io.Reader) error {
	reader := bufio.NewReaderSize(body, 16<<10)
	var before, list []byte
	for hasPods := false; ; {
		piece, err := reader.ReadSlice('[')
		// The key of this list may have begun in the piece before.
		before = append(before[:0], tail(before)...)
		before = append(before, tail(piece)...)
		hasPods = hasPods || bytes.Contains(piece, []byte(`"pods"`)) || bytes.Contains(before, []byte(`"pods"`))
		switch {
		case errors.Is(err, io.EOF) && hasPods && bytes.HasSuffix(bytes.TrimSpace(before), []byte("}")):
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it is not a whole stats summary")
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil:
			return err
		case bytes.HasSuffix(bytes.TrimRight(before, "[: \t\r\n"), []byte(`"volume"`)):
			if list, err = r.decodeVolumes(reader, append(list[:0], '[')); err != nil {
				return err
			}
			before = before[:0]
		}
	}
}

// tail returns enough of the end of text to hold a key and the white space after it.
func tail(text []byte) []byte { return text[max(len(text)-64, 0):] }

// decodeVolumes reads to the bracket that completes list.
func (r Report) decodeVolumes(reader *bufio.Reader, list []byte) ([]byte, error) {
	const maxBrackets = 256
	for range maxBrackets {
		piece, err := reader.ReadSlice(']')
		list = append(list, piece...)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		var volumes []volumeStats
		err = json.Unmarshal(list, &volumes)
		if _, incomplete := errors.AsType[*json.SyntaxError](err); !incomplete || len(list) > maxVolumeList {
			for _, volume := range volumes {
				r.addVolume(volume)
			}
			return list, err
		}
	}
	return nil, errors.New("a list of volumes does not end")
}

func (r Report) addVolume(volume volumeStats) {
	// A figure that is missing must read as neither empty nor full.
	if volume.Claim == nil || volume.Capacity == 0 || volume.Used == nil || volume.Time.IsZero() {
		return
	}
	sample := Sample{
		Time: volume.Time, Capacity: signed(volume.Capacity), Used: signed(*volume.Used),
		Inodes: signed(volume.Inodes), InodesUsed: signed(volume.InodesUsed),
	}
	sample.Available = max(sample.Capacity-sample.Used, 0)
	if volume.Available != nil {
		sample.Available = signed(*volume.Available)
	}
	r.add(Key{Namespace: volume.Claim.Namespace, Name: volume.Claim.Name}, sample)
}

func signed(n uint64) int64 { return int64(min(n, math.MaxInt64)) }
