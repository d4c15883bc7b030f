package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/platformd/platformd/pipeline/engine"
	"github.com/platformd/platformd/pipeline/v1alpha1"
)

const header = "apiVersion: platformd.dev/v1alpha1\nkind: Run\nmetadata: {name: shop}\nspec:\n  serviceAccountName: deployer\n  params: {count: 3, text: 'a: b'}\n  resources:\n"

func TestFaultsAreFoundBeforeAnythingIsApplied(t *testing.T) {
	const data = "{name: a, manifest: {apiVersion: v1, kind: ConfigMap, data: {k: %q}}}"
	const field = "{name: a, manifest: {apiVersion: v1, kind: ConfigMap}, %s}"
	for resource, want := range map[string]string{
		fmt.Sprintf(field, "dependson: [b]"):                                               `unknown field "spec.resources[0].dependson"`,
		fmt.Sprintf(field, "dependsOn: [b]"):                                               `refers to "b", and no resource has that id`,
		fmt.Sprintf(field, "parent: a"):                                                    "a -> a",
		fmt.Sprintf(field, "drift: Always"):                                                "use Missing, Fields or Report",
		fmt.Sprintf(field, "timeout: 0s"):                                                  "above zero",
		fmt.Sprintf(field, "readyWhen: 'live.status =='"):                                  "readyWhen: \"live.status ==\" is not valid CEL",
		fmt.Sprintf(field, "readyWhen: desired.x"):                                         "desired is not known here",
		fmt.Sprintf(field, "name: b"):                                                      `"name" already defined`,
		fmt.Sprintf(field, "") + "\n  - " + fmt.Sprintf(field, ""):                         "another resource has this id",
		fmt.Sprintf(field, "") + "\n  - " + fmt.Sprintf(field, "id: b"):                    "also declared by a",
		fmt.Sprintf(data, "${params.cuont}"):                                               "no such key: cuont",
		fmt.Sprintf(data, "${resources.b.status}"):                                         `refers to "b"`,
		fmt.Sprintf(data, "${resources[params.text]}"):                                     "must name a resource",
		fmt.Sprintf(data, "${params.text"):                                                 "has no }",
		fmt.Sprintf(data, "${secrets.db.password}"):                                        "only in the data of a Secret",
		"{name: a, manifest: {apiVersion: v1, kind: ConfigMap, dta: {}}}":                  `manifest: unknown field "dta"`,
		"{name: a, manifest: {apiVersion: v1, kind: Secret, stringData: {k: v}}}":          "cannot be written into a Run",
		"{name: a, manifest: {apiVersion: v1, kind: '${params.text}'}}":                    "written out",
		"{name: a, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}}":      "a name of its own",
		"{name: a, manifest: {apiVersion: v1, kind: Pod, metadata: {labels: {on: true}}}}": "only strings",
		fmt.Sprintf(data, "${params.count + size("+strings.Repeat("[0,1,2,3,4,5,6,7,8,9].map(x, ", 7)+"x"+strings.Repeat(")", 8)+"}"): "cost limit",
	} {
		_, err := Validate([]byte(header + "  - " + resource))
		require.ErrorContains(t, err, want, resource)
	}
	_, err := Validate([]byte(header + strings.Repeat("  - {}\n", v1alpha1.MaxResources+1)))
	require.ErrorContains(t, err, "the limit is 1000")
}

func TestTemplates(t *testing.T) {
	variables := scope{varParams: map[string]any{"count": int64(3), "text": "${params.count}", "list": []any{"<a>"}}}
	for text, want := range map[string]any{
		"${params.count}":                        int64(3),
		"${ params.count.toString() }":           "3",
		"n=${params.count + 1}!":                 "n=4!",
		"${params.list}":                         []any{"<a>"},
		"is ${params.list}":                      `is ["<a>"]`,
		"${params.text}":                         "${params.count}",
		"${params.count > 2 ? {'a': '}'}.a : 1}": nil,
		"${params.?none.orValue({'a': '}'}).a}":  "}",
		"$${params.count} $$ ${HOME} ${A:-${B}} ${params_file} ${params:-x}": "${params.count} $$ ${HOME} ${A:-${B}} ${params_file} ${params:-x}",
	} {
		parsed, err := expressions{}.parseTemplate(text)
		if want == nil {
			require.ErrorContains(t, err, "not valid CEL", text)
			continue
		}
		require.NoError(t, err, text)
		got, err := parsed.fill(variables, nil)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
}

func TestARunMeansTheSameHoweverItIsSaved(t *testing.T) {
	const script = "\n    manifest:\n      apiVersion: v1\n      kind: ConfigMap\n      data:\n        script: |\n          one # kept\n          ---\n"
	clean := header + "  - name: a\n    timeout: 5m" + script + "  - name: b\n    timeout: 5m" + script
	want, err := Validate([]byte(clean))
	require.NoError(t, err)
	for _, saved := range []string{
		"\ufeff" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n"),
		"# A comment\n---\n{apiVersion: v1, kind: ServiceAccount}\n--- # another\n" + clean + "---\n",
		header + "  - &first\n    name: a\n    timeout: 5m # a comment" + script + "  - <<: *first\n    name: b\n",
	} {
		got, err := Validate([]byte(saved))
		require.NoError(t, err, saved)
		require.Equal(t, want, got, saved)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(`a $${b} ${params.x + "}"} ${resources.my-db.y} ${secrets.a.b}`)
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := (expressions{}).parseTemplate(text); err == nil {
			_, _ = parsed.fill(scope{varParams: map[string]any{"x": text}, varResources: map[string]any{}}, func(secretKey) (string, error) { return "", nil })
		}
		escaped, err := expressions{}.parseTemplate(strings.ReplaceAll(text, "${", "$${"))
		require.NoError(t, err)
		filled, err := escaped.fill(nil, nil)
		require.NoError(t, err)
		require.Equal(t, text, filled, "any text can be escaped")
	})
}

// FuzzValidate holds an accepted file to what the engine relies on.
func FuzzValidate(f *testing.F) {
	const aMap = "manifest: {apiVersion: v1, kind: ConfigMap}"
	for resources, isValid := range map[string]bool{
		"{name: a, readyWhen: has(live.x), manifest: {apiVersion: v1, kind: Secret, metadata: {namespace: x}, data: {k: '${secrets.a.b}'}}}": true,
		"{name: a, manifest: &m {apiVersion: v1, kind: Pod, spec: {priority: '${params.count}'}}}\n  - {name: b, parent: a, manifest: *m}":   true,
		"{name: a, dependsOn: [b], " + aMap + "}":                                         false,
		"{name: a, dependsOn: [b], " + aMap + "}\n  - {name: b, parent: a, " + aMap + "}": false,
		"{name: a, " + aMap + "}\n  - {name: a, id: b, " + aMap + "}":                     false,
	} {
		file := []byte(header + "  - " + resources)
		_, err := Validate(file)
		require.Equal(f, isValid, err == nil, "%s: %v", resources, err)
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		runs, err := Validate(file)
		if err != nil {
			return
		}
		require.NotEmpty(t, runs)
		for _, run := range runs {
			declarations, err := Compile(run, nil)
			require.NoError(t, err)
			require.Len(t, declarations, len(run.Spec.Resources))
			requireDistinctAndOrdered(t, run, declarations)
		}
	})
}

// requireDistinctAndOrdered takes away the resources that wait for no other, until none is left. A cycle, an unknown id
// or a repeated one leaves some over.
func requireDistinctAndOrdered(t *testing.T, run *v1alpha1.Run, declarations []*engine.Declaration) {
	ids, records := sets.New[string](), sets.New[string]()
	for range declarations {
		for _, d := range declarations {
			if ids.HasAll(d.Spec.DependsOn...) && (d.Spec.Parent == "" || ids.Has(d.Spec.Parent)) {
				ids.Insert(d.Spec.ID)
				records.Insert(engine.RecordName(run.Namespace, run.Name, d.Spec))
			}
		}
	}
	require.Len(t, ids, len(declarations))
	require.Len(t, records, len(declarations))
}
