package deploy_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/platformd/platformd"

// The linter sees only direct imports.
func TestTheLibraryPullsInNeitherCobraNorTheAWSSDK(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", module+"/pipeline", module+"/pipeline/k8slib", module+"/pipeline/pipelinetest").CombinedOutput()
	require.NoError(t, err, "%s", out)
	for dependency := range strings.Lines(string(out)) {
		require.NotRegexp(t, `^github\.com/(spf13/cobra|aws/)`, dependency)
	}
}

// go.mod cannot mark a requirement as being for tests, so whoever imports the library inherits them all.
func TestLibrariesThatOnlyInteropTestsNeedStayOutOfTheModule(t *testing.T) {
	require.NotRegexp(t, `crossplane|minio|gopher-lua`, string(read(t, "../go.mod")), "put the test in test/interop")
}
