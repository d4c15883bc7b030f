package s3error

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhatAClientIsTold(t *testing.T) {
	for name, test := range map[string]struct {
		err    error
		status int
		body   string
	}{
		"a refusal is passed on, even from within another error": {
			fmt.Errorf("sending: %w", AccessDenied("No <%s>.", "key")), http.StatusForbidden,
			"<Error><Code>AccessDenied</Code><Message>No &lt;key&gt;.</Message></Error>",
		},
		"any other error keeps its details to itself": {
			errors.New("dial /run/garage.sock"), http.StatusServiceUnavailable,
			"<Error><Code>ServiceUnavailable</Code><Message>The store did not answer. Try again.</Message></Error>",
		},
	} {
		body, err := xml.Marshal(From(test.err))
		require.NoError(t, err)
		require.Equal(t, test.body, string(body), name)
		require.Equal(t, test.status, From(test.err).Status, name)
	}
}
