package backup

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyATerminalGetsABar(t *testing.T) {
	show := func(onTerminal bool) string {
		var out strings.Builder
		p := NewProgress(&out, onTerminal)
		p.begin(2, 2<<30)
		p.advance(1, 1<<30)
		p.Say("a name with \x1b[2J")
		p.Close()
		return out.String()
	}
	require.Equal(t, "  0%  0/2 objects  0/2Gi\na name with  [2J\n", show(false))
	require.Contains(t, show(true), "\r\x1b[Ka name with  [2J\n")
	require.True(t, strings.HasSuffix(show(true), "\r\x1b[K[==========          ]  50%  1/2 objects  1Gi/2Gi\n"))
}
