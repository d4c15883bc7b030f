package storageclass_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/platformd/platformd/bucket/internal/storageclass"
	tt "github.com/platformd/platformd/bucket/internal/topology/topologytest"
)

func TestWhichClassIsChosen(t *testing.T) {
	const annotation = "storageclass.kubernetes.io/is-default-class"
	class := func(name string, age time.Duration, annotations map[string]string) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(tt.Now.Add(-age)), Annotations: annotations}}
	}
	standard := class(tt.Class, 0, nil)
	fast := class("fast", 0, map[string]string{annotation: "false"})
	oldDefault := class("a-old", time.Hour, map[string]string{annotation: "true"})
	newDefault := class("b-new", 0, map[string]string{annotation: "true"})
	betaDefault := class("c-beta", 0, map[string]string{"storageclass.beta.kubernetes.io/is-default-class": "true"})
	moving := tt.New("0:Draining 0:CopyingBlocks")
	moving.Record.Members[1].StorageClass = "fast"

	type classes = []*storagev1.StorageClass
	for name, test := range map[string]struct {
		flag          string
		store         *tt.Store
		classes       classes
		want, problem string
	}{
		"the flag wins over the class in use and the default": {"fast", tt.New("0:Active"), classes{standard, newDefault, fast}, "fast", ""},
		"a mistyped flag does not fall back to the default":   {"fats", tt.New(""), classes{newDefault}, "", `StorageClass "fats" does not exist`},
		"a new store takes the default":                       {"", tt.New(""), classes{standard, oldDefault}, "a-old", ""},
		"so does one whose members hold nothing yet":          {"", tt.New("0:Joining"), classes{standard, oldDefault}, "a-old", ""},
		"the beta annotation counts":                          {"", tt.New(""), classes{betaDefault}, "c-beta", ""},
		"of two defaults the newer is taken":                  {"", tt.New(""), classes{oldDefault, newDefault}, "b-new", ""},
		"in whichever order they are listed":                  {"", tt.New(""), classes{newDefault, oldDefault}, "b-new", ""},
		"of two of one age, the first by name":                {"", tt.New(""), classes{betaDefault, newDefault}, "b-new", ""},
		"no class is guessed where none is the default":       {"", tt.New(""), classes{standard, fast}, "", "no default StorageClass"},
		"a new default moves no data":                         {"", tt.New("0:Active"), classes{standard, newDefault}, tt.Class, ""},
		"even when the class in use is deleted":               {"", tt.New("0:Active"), classes{newDefault}, "", `StorageClass "standard" does not exist`},
		"a move goes on when the flag is removed":             {"", moving, classes{standard, fast}, "fast", ""},
	} {
		got, problem := storageclass.Choose(test.flag, test.store.Record, test.classes)
		require.Equal(t, test.want, got, name)
		require.Contains(t, problem, test.problem, name)
		require.Equal(t, got == "", problem != "", name)
	}
}
