package kube

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAPanicOnOneObjectLeavesTheCacheWorking(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "1"},
			"items": [{"metadata": {"name": "odd"}}, {"metadata": {"name": "plain"}}]}`)
	}))
	t.Cleanup(server.Close)
	nodes, err := StartCache[*corev1.Node](t.Context(), &rest.Config{Host: server.URL},
		corev1.SchemeGroupVersion.WithResource("nodes"), Scope{}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)

	handled := make(chan string, 2)
	defer nodes.OnChange(func(_, node *corev1.Node) {
		handled <- node.Name
		panic("bug")
	})()
	require.ElementsMatch(t, []string{"odd", "plain"}, []string{<-handled, <-handled})

	require.NoError(t, nodes.AddIndex("all", func(node *corev1.Node) []string {
		if node.Name == "odd" {
			panic("bug")
		}
		return []string{"all"}
	}))
	require.Len(t, nodes.ByIndex("all", "all"), 1)
}
