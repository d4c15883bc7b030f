package compat

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/deploy/sandbox/sandboxtest"
	"github.com/platformd/platformd/test/internal/release"
)

var (
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  `)
	commandList = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
	partList    = regexp.MustCompile(`(?m)^  platformd run (.*) \[flags\]$`)
)

// helpFunc returns the help of the command at a path, such as bucket keys.
type helpFunc func(path []string) string

func helpOf(t *testing.T, binary string) helpFunc {
	return func(path []string) string {
		return release.Output(t, exec.CommandContext(t.Context(), binary, append(slices.Clone(path), "--help")...))
	}
}

func commands(help helpFunc) surface {
	found := surface{}
	addCommand(found, help, nil)
	return found
}

// addCommand counts inherited flags too, so a flag may move to a parent command.
func addCommand(found surface, help helpFunc, path []string) {
	name, text := strings.Join(append([]string{"platformd"}, path...), " "), help(path)
	found[name] = ""
	for _, flag := range flagLine.FindAllStringSubmatch(text, -1) {
		short, long, kind := flag[1], flag[2], flag[3]
		found[name+" "+long] = kind
		if short != "" {
			found[name+" "+short] = long
		}
	}
	if parts := partList.FindStringSubmatch(text); parts != nil {
		for part := range strings.FieldsSeq(parts[1]) {
			found[name+" "+part] = ""
		}
	}
	if list := commandList.FindStringSubmatch(text); list != nil {
		for line := range strings.Lines(list[1]) {
			addCommand(found, help, append(slices.Clone(path), strings.Fields(line)[0]))
		}
	}
}

func TestEveryCommandAndFlagOfTheReleaseIsStillThere(t *testing.T) {
	t.Parallel()
	requireNoBreaks(t, breaks(commands(helpOf(t, release.Binary(t))), commands(helpOf(t, sandboxtest.Binary(t)))))
}

func TestAChangedCommandOrFlagIsFound(t *testing.T) {
	t.Parallel()
	help := helpOf(t, release.Binary(t))
	edits := map[string]*strings.Replacer{
		"run":    strings.NewReplacer("--max-live-keys int", "--max-live-keys string", "--pprof ", "--profile ", "[sts] ", ""),
		"status": strings.NewReplacer("-A, --all-namespaces", "    --all-namespaces"),
		"":       strings.NewReplacer("\n  version ", "\n  status "),
	}
	edited := func(path []string) string {
		if edit := edits[strings.Join(path, " ")]; edit != nil {
			return edit.Replace(help(path))
		}
		return help(path)
	}
	require.Subset(t, breaks(commands(help), commands(edited)), []string{
		`platformd run --max-live-keys: changed from "int" to "string"`,
		"platformd run --pprof: removed",
		"platformd run [sts]: removed",
		"platformd status -A: removed",
		"platformd version: removed",
	})
}
