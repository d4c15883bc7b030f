package compat

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/test/internal/release"
)

const crdFolder = "deploy/chart/files/crds"

type crd struct {
	Spec struct {
		Group, Scope string
		Names        struct {
			Kind, Plural           string
			ShortNames, Categories []string
		}
		Versions []struct {
			Name         string
			Served       bool
			Subresources map[string]any
			Schema       struct{ OpenAPIV3Schema schema }
		}
	}
}

func crdFields(t *testing.T, tree string) surface {
	files, err := filepath.Glob(filepath.Join(tree, crdFolder, "*.yaml"))
	require.NoError(t, err)
	found := surface{}
	for _, file := range files {
		spec := decodeFile[crd](t, file).Spec
		name := spec.Names.Plural + "." + spec.Group
		found[name] = spec.Scope + " " + spec.Names.Kind
		for _, alias := range append(spec.Names.ShortNames, spec.Names.Categories...) {
			found[name+" as "+alias] = ""
		}
		for _, version := range spec.Versions {
			if !version.Served {
				continue
			}
			for subresource := range version.Subresources {
				found[name+"/"+version.Name+"/"+subresource] = ""
			}
			addSchema(found, name+"/"+version.Name+" ", version.Schema.OpenAPIV3Schema, nil)
		}
	}
	return found
}

func TestEveryCRDFieldOfTheReleaseIsStillThere(t *testing.T) {
	t.Parallel()
	requireNoBreaks(t, breaks(crdFields(t, release.Tree(t)), crdFields(t, release.WorkingTree(t))))
}

func TestAChangedCRDIsFound(t *testing.T) {
	t.Parallel()
	const policies = "wavepvcautoexpansions.wavek8s.com"
	tree := release.Tree(t)
	released := crdFields(t, tree)
	for name, test := range map[string]struct{ old, replacement, want string }{
		"a field gets a new name":  {"  dryRun:", "  rehearse:", policies + "/v1alpha1 .spec.dryRun: removed"},
		"a field gets a new type":  {"type: boolean", "type: string", `.spec.dryRun: changed from "boolean" to "string"`},
		"a default changes":        {"default: true", "default: false", `.spec.enabled: changed from "boolean default true"`},
		"a field becomes required": {"- thresholdPercentage\n", "- thresholdPercentage\n            - cooldown\n", `to "object requiring cooldown,`},
		"an enum loses a value":    {"- StatefulSet\n", "- Deployment\n", `.spec.targetRef.kind = "StatefulSet": removed`},
		"a short name goes":        {"- autoexpand\n", "- grow\n", policies + " as autoexpand: removed"},
		"a version is not served":  {"served: true", "served: false", policies + "/v1alpha1 : removed"},
	} {
		t.Run(name, func(t *testing.T) {
			edited := editedCopy(t, tree, crdFolder, "wavek8s.com_wavepvcautoexpansions.yaml", test.old, test.replacement)
			require.Contains(t, strings.Join(breaks(released, crdFields(t, edited)), "\n"), test.want)
		})
	}
}
