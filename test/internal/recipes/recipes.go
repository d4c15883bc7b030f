// Package recipes turns a section of docs/recipes.md into a script, so that tests run what the page says.
package recipes

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// Script returns the section's shell blocks as the functions step1, step2 and so on, followed by test, which must call
// each of them. It is for a test whose folder is directly under test.
func Script(t *testing.T, section, test string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/recipes.md")
	require.NoError(t, err)
	_, text, found := strings.Cut(string(page), "\n## "+section+"\n")
	require.True(t, found, "the page has no section %q", section)
	text, _, _ = strings.Cut(text, "\n## ")

	script := "set -eu\n"
	for i, block := range shellBlock.FindAllStringSubmatch(text, -1) {
		name := fmt.Sprint("step", i+1)
		require.Contains(t, test, name, "the test leaves out a block of the recipe")
		script += name + "() {\n" + block[1] + "}\n"
	}
	return script + test
}
