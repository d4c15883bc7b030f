package agent

import (
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// runsInPod looks for a variable that the kubelet gives every container.
func runsInPod() bool { return os.Getenv("KUBERNETES_SERVICE_HOST") != "" }

// rejectWebPages guards the fixed key. Any page can sign with it, and have a browser send the request to loopback.
func rejectWebPages(r *http.Request, inPod bool) error {
	const cure = "give the agent a key of its own with --key-file"
	// An image or a script is fetched with no Origin. "none" is a URL that the user opened.
	site := r.Header.Get("Sec-Fetch-Site")
	if len(r.Header.Values("Origin")) > 0 || site != "" && site != "none" {
		return s3error.AccessDenied("Web pages may not use the fixed key. To allow them, %s.", cure)
	}
	// A page whose own name has come to resolve to loopback reads with neither header, and only Host shows it.
	// In a pod, a host alias looks the same.
	if !inPod && needsDNS(r.Host) {
		return s3error.AccessDenied("Outside a pod, the fixed key works only for localhost or an IP address. Use one of those, or %s.", cure)
	}
	return nil
}

// needsDNS reports whether someone else could decide where a host leads.
func needsDNS(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	if _, err := netip.ParseAddr(name); err == nil {
		return false
	}
	return name != "localhost" && !strings.HasSuffix(name, ".localhost")
}
