package message

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShortenNeverLeavesHalfACharacter(t *testing.T) {
	require.Equal(t, "abc", Shorten("abc", 3))
	require.Equal(t, "a…", Shorten("aéb", 2))
}
