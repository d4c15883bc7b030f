package backup

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// listOf lists one name for each letter, and fails at a "!".
func listOf(letters string) listing {
	return func(yield func(entry, error) bool) {
		for _, letter := range letters {
			if letter == '!' {
				yield(entry{}, errors.New("broken"))
				return
			}
			if !yield(entry{name: string(letter)}, nil) {
				return
			}
		}
	}
}

func TestAJoinNeverTakesABrokenListingForAShortOne(t *testing.T) {
	for _, test := range [][3]string{
		{"", "", ""},
		{"abd", "bce", "a- bb -c d- -e"},
		{"a!", "abc", "aa broken"},
		{"!", "abc", "broken"},
		{"abc", "a!", "aa broken"},
		{"ba", "ab", `-a bb "a" is listed after "b"; a backup needs a service that lists in the order of names`},
	} {
		var seen []string
		name := func(e *entry) string { return cmp.Or(e, &entry{name: "-"}).name }
		for p, err := range join(listOf(test[0]), listOf(test[1])) {
			if err != nil {
				seen = append(seen, err.Error())
			} else {
				seen = append(seen, name(p.original)+name(p.copy))
			}
		}
		require.Equal(t, test[2], strings.Join(seen, " "))
	}
}
