package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/platformd/platformd/pipeline/internal/lifecycle"
)

func TestWhenAnEditIsStale(t *testing.T) {
	object := func(uid types.UID, version string) *Object {
		o := &Object{}
		o.SetUID(uid)
		o.SetResourceVersion(version)
		return o
	}
	for name, test := range map[string]struct {
		live         *Object
		pinned, want bool
	}{
		"the object has gone":                        {want: true},
		"another has taken its name":                 {live: object("other", "1"), want: true},
		"a change of the same object does no harm":   {live: object("seen", "2")},
		"unless the edit is pinned to what was seen": {live: object("seen", "2"), pinned: true, want: true},
		"a pinned edit goes on if nothing changed":   {live: object("seen", "1"), pinned: true},
	} {
		t.Run(name, func(t *testing.T) {
			e := edit{Edit: lifecycle.Edit{Seen: object("seen", "1"), PinVersion: test.pinned}}
			require.Equal(t, test.want, e.isStale(test.live))
		})
	}
}
