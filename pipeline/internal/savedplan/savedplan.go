// Package savedplan is the stored form of a Run's last valid plan: "v1:", and then the params and resources of its spec
// as JSON, compressed with gzip, in base64.
package savedplan

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/platformd/platformd/pipeline/v1alpha1"
)

const (
	version = "v1:"
	// maxRunBytes bounds a Run's spec and its saved plan together. It leaves room within etcd's limit for the edit that
	// mends the Run.
	maxRunBytes = 1 << 20
	// maxPlanBytes is more than an API server stores. It bounds what a forged plan can unpack to.
	maxPlanBytes = 8 << 20
)

// Encode returns the stored form of a valid spec, or "" if that does not fit beside the Run's current spec.
func Encode(valid, current v1alpha1.RunSpec) (string, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	packErr := json.NewEncoder(packer).Encode(v1alpha1.RunSpec{Params: valid.Params, Resources: valid.Resources})
	beside, err := json.Marshal(current)
	if err := errors.Join(packErr, packer.Close(), err); err != nil {
		return "", err
	}
	stored := version + base64.StdEncoding.EncodeToString(packed.Bytes())
	if len(stored)+len(beside) > maxRunBytes {
		return "", nil
	}
	return stored, nil
}

// Decode returns a spec with only its params and resources.
func Decode(stored string) (spec v1alpha1.RunSpec, err error) {
	encoded, isKnown := strings.CutPrefix(stored, version)
	if !isKnown {
		return spec, fmt.Errorf("the format of %.10q is not known; upgrade platformd, or mend the Run's spec", stored)
	}
	unpacker, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacker, maxPlanBytes)).Decode(&spec)
	}
	if err != nil {
		return spec, fmt.Errorf("it is damaged; mend the Run's spec: %w", err)
	}
	return spec, nil
}
