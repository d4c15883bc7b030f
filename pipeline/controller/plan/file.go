package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

// MaxFileBytes is far above what an API server would store.
const MaxFileBytes = 8 << 20

// Validate checks the Runs in a file without a cluster, and returns them. It passes over documents of other kinds.
func Validate(file []byte) ([]*v1alpha1.Run, error) {
	if len(file) > MaxFileBytes {
		return nil, fmt.Errorf("it is over %d bytes; split it", MaxFileBytes)
	}
	documents, err := engine.Documents(file)
	if err != nil {
		return nil, err
	}
	var runs []*v1alpha1.Run
	var errs []error
	for i, document := range documents {
		var kind metav1.TypeMeta
		if json.Unmarshal(document, &kind) != nil || kind.Kind == "" || kind.APIVersion == "" {
			return nil, fmt.Errorf("document %d is not a Kubernetes object with apiVersion and kind", i+1)
		}
		if kind.Kind != "Run" {
			continue
		}
		run := &v1alpha1.Run{}
		if err := validateRun(document, run); err != nil {
			errs = append(errs, fmt.Errorf("the Run %s: %w", cmp.Or(run.Name, "in document "+strconv.Itoa(i+1)), err))
		}
		runs = append(runs, run)
	}
	if len(runs) == 0 {
		return nil, errors.New("it holds no document of kind Run")
	}
	return runs, errors.Join(errs...)
}

func validateRun(document []byte, run *v1alpha1.Run) error {
	unknown, err := strictjson.UnmarshalStrict(document, run)
	switch {
	case err != nil || len(unknown) > 0:
		return errors.Join(append(unknown, err)...)
	case run.APIVersion != v1alpha1.GroupVersion.String():
		return fmt.Errorf("apiVersion is %s; use %s", run.APIVersion, v1alpha1.GroupVersion)
	case !hasValidName(run):
		return errors.New("metadata.name must be at most 63 lower-case letters, digits, dashes and dots")
	case run.Spec.ServiceAccountName == "":
		return errors.New("spec.serviceAccountName is missing; name the account that the Run acts as")
	}
	_, err = Compile(run, nil)
	errs := []error{err}
	for _, r := range run.Spec.Resources {
		for _, unknownErr := range unknownFields(r.Manifest.Raw) {
			errs = append(errs, fmt.Errorf("resource %s: manifest: %w", r.Identifier(), unknownErr))
		}
	}
	return errors.Join(errs...)
}

func hasValidName(run *v1alpha1.Run) bool {
	isGenerated := run.GenerateName != ""
	return len(run.Name) <= 63 && (isGenerated || len(validation.IsDNS1123Subdomain(run.Name)) == 0)
}

// unknownFields finds the misspelt fields of a built-in kind. The daemon leaves that to the server, which may be newer.
func unknownFields(manifest []byte) []error {
	var object engine.Object
	if object.UnmarshalJSON(manifest) != nil {
		return nil
	}
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return nil
	}
	// A reference may stand for a value of any type.
	blanked, _ := mapStrings(object.Object, nil, func(_ []string, text string) (any, error) {
		if referenceStart.MatchString(text) {
			return nil, nil
		}
		return text, nil
	})
	text, _ := json.Marshal(blanked) // It came from JSON.
	unknown, err := strictjson.UnmarshalStrict(text, typed)
	if err != nil {
		return []error{err}
	}
	return unknown
}
