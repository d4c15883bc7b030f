package threeway

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// edit gives the spec of each object, and the fields under spec of each manager, in YAML.
type edit struct {
	live, desired                  string
	previous, ours, others, scaled string
	patched                        string
}

func parse(t *testing.T, text string) map[string]any {
	var object map[string]any
	require.NoError(t, utilyaml.Unmarshal([]byte(text), &object))
	return object
}

func (e edit) merge(t *testing.T) Result {
	var entries []string
	for manager, fields := range map[string]string{
		"manager: us, operation: Apply": e.ours, "manager: them, operation: Update": e.others, "manager: hpa, operation: Update, subresource: scale": e.scaled,
		"manager: us, operation: Update": e.patched,
	} {
		if fields != "" {
			entries = append(entries, fmt.Sprintf("{%s, fieldsV1: {f:spec: {%s}}}", manager, fields))
		}
	}
	in := Input{
		Manager: "us",
		Live:    &unstructured.Unstructured{Object: parse(t, fmt.Sprintf("metadata: {managedFields: [%s]}\nspec: {%s}", strings.Join(entries, ", "), e.live))},
		Desired: &unstructured.Unstructured{Object: parse(t, "spec: {"+e.desired+"}")},
	}
	if e.previous != "" {
		require.NoError(t, yaml.Unmarshal([]byte("f:spec: {"+e.previous+"}"), &in.Previous))
	}
	before := in.Live.DeepCopy()
	result := Merge(in)
	require.Equal(t, before, in.Live, "the input is not changed")
	return result
}

const (
	itemA = `'k:{"name":"a"}': {.: {}, f:name: {}}`
	itemB = `'k:{"name":"b"}': {.: {}, f:name: {}}`
	tcp53 = `'k:{"port":53,"protocol":"TCP"}': {.: {}, f:port: {}}`
	udp53 = `'k:{"port":53,"protocol":"UDP"}': {.: {}, f:port: {}}`
)

func TestMerge(t *testing.T) {
	for name, test := range map[string]struct {
		edit
		want       string
		needsPatch bool
	}{
		"an apply removes a dropped field that only we own": {
			edit{live: "a: 1, b: 2", desired: "a: 3", ours: "f:a: {}, f:b: {}"}, "a: 3", false,
		},
		"a dropped field that another manager owns too needs a patch": {
			edit{live: "a: 1, b: 2", desired: "a: 1", ours: "f:a: {}, f:b: {}", others: "f:b: {}"}, "a: 1", true,
		},
		"so does one that another manager has taken": {
			edit{live: "a: 1, b: 9", desired: "a: 1", previous: "f:a: {}, f:b: {}", ours: "f:a: {}", others: "f:b: {}"}, "a: 1", true,
		},
		"fields that the manifest never had stay, owned or not": {
			edit{live: "a: 1, b: 2, c: 3", desired: "a: 1", ours: "f:a: {}", others: "f:b: {}"}, "a: 1, b: 2, c: 3", false,
		},
		"dropped replicas stay with the autoscaler": {
			edit{live: "a: 1, replicas: 9", desired: "a: 1", previous: "f:replicas: {}", ours: "f:a: {}", scaled: "f:replicas: {}"}, "a: 1, replicas: 9", false,
		},
		"a dropped map keeps the keys of others": {
			edit{live: "m: {a: 1, b: 2}", ours: "f:m: {f:a: {}}", others: "f:m: {.: {}, f:a: {}, f:b: {}}"}, "m: {b: 2}", true,
		},
		"a dropped map that is left empty goes": {
			edit{live: "m: {a: 1}", ours: "f:m: {f:a: {}}", others: "f:m: {.: {}, f:a: {}}"}, "", true,
		},
		"a dropped struct takes its defaults along": {
			edit{live: "probe: {port: 1, period: 10}", ours: "f:probe: {f:port: {}}"}, "", false,
		},
		"an atomic map is replaced": {
			edit{live: "selector: {a: 1}", desired: "selector: {b: 2}", ours: "f:selector: {}"}, "selector: {b: 2}", false,
		},
		"an empty map keeps what the server put in it": {
			edit{live: "m: {generated: 1}", desired: "m: {}", ours: "f:m: {}"}, "m: {generated: 1}", false,
		},
		"the defaults of our own patch do not keep a dropped struct": {
			edit{live: "backup: {at: 1, retain: 7}", ours: "f:backup: {f:at: {}}", patched: "f:backup: {.: {}, f:at: {}, f:retain: {}}"}, "", true,
		},
		"an atomic list is replaced": {
			edit{live: "args: [a, b]", desired: "args: [c]", others: "f:args: {}"}, "args: [c]", false,
		},
		"a dropped item goes whole": {
			edit{live: "l: [{name: a, x: 1}, {name: b}]", desired: "l: [{name: b}]", ours: "f:l: {" + itemA + ", " + itemB + "}", others: "f:l: {" + itemA + "}"},
			"l: [{name: b}]", true,
		},
		"items of others keep their places": {
			edit{live: "l: [{name: first}, {name: a, x: 1}, {name: b}]", desired: "l: [{name: a}, {name: new}]", ours: "f:l: {" + itemA + "}", others: "f:l: {" + itemB + "}"},
			"l: [{name: first}, {name: a, x: 1}, {name: b}, {name: new}]", false,
		},
		"a port without a protocol is the one for TCP": {
			edit{
				live: "l: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]", desired: "l: [{port: 53}]",
				ours: "f:l: {" + tcp53 + ", " + udp53 + "}", others: "f:l: {" + udp53 + "}",
			},
			"l: [{port: 53, protocol: TCP}]", true,
		},
		"a dropped set keeps the values of others": {
			edit{live: "s: [a, b]", ours: `f:s: {'v:"a"': {}}`, others: `f:s: {'v:"a"': {}, 'v:"b"': {}}`}, "s: [b]", true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := test.merge(t)
			require.Equal(t, parse(t, "{"+test.want+"}"), result.Object["spec"])
			require.Equal(t, test.needsPatch, result.NeedsPatch)
		})
	}
}

func TestWhatIsLeftWithoutTheSuspects(t *testing.T) {
	const invalid, forbidden = metav1.CauseTypeFieldValueInvalid, metav1.CauseTypeForbidden
	union := edit{live: "u: {old: 1}", desired: "u: {new: 1}", others: "f:u: {f:old: {}}"}
	ports := edit{
		live: "l: [{port: 1, name: http}, {port: 2, name: debug}]", desired: "l: [{port: 3, name: http}]",
		others: `f:l: {'k:{"port":1}': {f:name: {}}, 'k:{"port":2}': {f:name: {}}}`,
	}
	for name, test := range map[string]struct {
		edit
		cause metav1.StatusCause
		want  string
	}{
		"a forbidden field of someone else goes":           {union, metav1.StatusCause{Type: forbidden, Field: "spec.u.old"}, "u: {new: 1}"},
		"so does the sibling of a forbidden field of ours": {union, metav1.StatusCause{Type: forbidden, Field: "spec.u.new"}, "u: {new: 1}"},
		"so does one that a rule on its parent excludes": {
			union, metav1.StatusCause{Type: invalid, Field: "spec.u", Message: "exactly one of old and new must be set"}, "u: {new: 1}",
		},
		"a field that only disagrees with the manifest stays": {
			union, metav1.StatusCause{Type: invalid, Field: "spec.u.old", Message: "must be less than new"}, "u: {old: 1, new: 1}",
		},
		"a cause with no field has no suspect": {union, metav1.StatusCause{Type: forbidden}, "u: {old: 1, new: 1}"},
		"nor has one that names nothing known": {union, metav1.StatusCause{Type: forbidden, Field: "spec.u.other[7]"}, "u: {old: 1, new: 1}"},
		"an item with the name of ours goes": {
			ports, metav1.StatusCause{Type: metav1.CauseTypeFieldValueDuplicate, Field: "spec.l[2].name"}, "l: [{port: 2, name: debug}, {port: 3, name: http}]",
		},
		"an item that has no name, like ours, goes": {
			edit{live: "l: [{port: 1}]", desired: "l: [{port: 2}]", others: `f:l: {'k:{"port":1}': {f:port: {}}}`},
			metav1.StatusCause{Type: metav1.CauseTypeFieldValueRequired, Field: "spec.l[0].name"}, "l: [{port: 2}]",
		},
		"nothing inside an item of someone else is touched": {
			ports, metav1.StatusCause{Type: forbidden, Field: "spec.l[1].name"}, "l: [{port: 1, name: http}, {port: 2, name: debug}, {port: 3, name: http}]",
		},
		"the items of others in a dropped list stay, even if one is invalid": {
			edit{live: "l: [{name: a}, {name: b}]", ours: "f:l: {" + itemA + "}", others: "f:l: {" + itemB + "}"},
			metav1.StatusCause{Type: metav1.CauseTypeFieldValueNotFound, Field: "spec.l[0].name"}, "l: [{name: b}]",
		},
		"a field of someone else in a dropped map stays, even if it is invalid": {
			edit{live: "m: {a: 1, b: 2, c: 3}", ours: "f:m: {f:a: {}}", others: "f:m: {f:b: {}, f:c: {}}"},
			metav1.StatusCause{Type: invalid, Field: "spec.m.b", Message: "must be less than a"}, "m: {b: 2, c: 3}",
		},
		"what remains of a dropped field goes if it is invalid": {
			edit{live: "probe: {port: 1, period: 10}", ours: "f:probe: {f:port: {}}", others: "f:probe: {f:period: {}}"},
			metav1.StatusCause{Type: metav1.CauseTypeFieldValueRequired, Field: "spec.probe.port"}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := test.merge(t)
			rest := result.Without(result.Suspects([]metav1.StatusCause{test.cause}))
			require.Equal(t, parse(t, "{"+test.want+"}"), rest["spec"])
			require.Contains(t, rest, "metadata")
		})
	}
}

func TestTheSmallestRemainsOfADroppedFieldGoFirst(t *testing.T) {
	result := edit{
		live:   "security: {profile: {type: a, path: b}, nonRoot: true}",
		ours:   "f:security: {f:profile: {f:type: {}}}",
		others: "f:security: {f:profile: {f:path: {}}, f:nonRoot: {}}",
	}.merge(t)
	suspects := result.Suspects([]metav1.StatusCause{{Type: metav1.CauseTypeFieldValueRequired, Field: "spec.security.profile.type"}})
	require.Equal(t, []Path{{"spec", "security", "profile"}, {"spec", "security"}}, suspects)
}

func TestBlockers(t *testing.T) {
	for name, test := range map[string]struct {
		// validWithout lists the choices of a, b and c whose removal makes the object valid.
		validWithout []string
		want         string
	}{
		"one suspect is enough, although removing all would not do": {[]string{"b"}, "b"},
		"two must go, and the third is spared":                      {[]string{"abc", "ac"}, "ac"},
		"all must go":                                               {[]string{"abc"}, "abc"},
		"nothing helps":                                             {nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			join := func(paths []Path) string { return strings.Join(slices.Concat(paths...), "") }
			blockers, err := Blockers([]Path{{"a"}, {"b"}, {"c"}}, func(paths []Path) (bool, error) {
				return slices.Contains(test.validWithout, join(paths)), nil
			})
			require.NoError(t, err)
			require.Equal(t, test.want, join(blockers))
		})
	}
}

func TestTheStoredFormIsStable(t *testing.T) {
	set, stored := FieldSet{"f:data": {"f:a": {}}}, `v1:{"f:data":{"f:a":{}}}`
	require.Equal(t, stored, set.Encode())
	decoded, err := Decode(stored)
	require.NoError(t, err)
	require.Equal(t, set, decoded)

	_, err = Decode("v2:{}")
	require.ErrorContains(t, err, "upgrade platformd")
	require.Empty(t, FieldSet{strings.Repeat("x", maxStoredBytes): {}}.Encode())
}
