package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/utils/ptr"
)

// bytesPerInode is ext4's default.
const bytesPerInode = 16 << 10

func (n *Node) serveStats(ctx context.Context) error {
	for _, m := range n.machines {
		if err := n.serveStatsOf(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) serveStatsOf(ctx context.Context, m *machine) error {
	listener, err := tls.Listen("tcp", m.kubelet.String(), &tls.Config{
		Certificates: []tls.Certificate{n.config.Certificate}, MinVersion: tls.VersionTLS12,
	})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /stats/summary", func(w http.ResponseWriter, r *http.Request) {
		if m.away() {
			panic(http.ErrAbortHandler)
		}
		if code, err := n.authorize(r, m); err != nil {
			http.Error(w, err.Error(), code)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(n.summary(m))
	})
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second,
		ErrorLog: slog.NewLogLogger(n.config.Log.Handler(), slog.LevelWarn),
	}
	n.tasks.Go(func() { _ = server.Serve(listener) })
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return nil
}

// authorize asks the API server what a kubelet asks, so that a missing right shows here.
func (n *Node) authorize(r *http.Request, m *machine) (int, error) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	review, err := n.kube.AuthenticationV1().TokenReviews().Create(r.Context(),
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil || !review.Status.Authenticated {
		return http.StatusUnauthorized, fmt.Errorf("%s", http.StatusText(http.StatusUnauthorized))
	}
	user := review.Status.User
	access, err := n.kube.AuthorizationV1().SubjectAccessReviews().Create(r.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, Groups: user.Groups,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: "stats", Name: m.name},
		},
	}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return http.StatusInternalServerError, err
	case !access.Status.Allowed:
		return http.StatusForbidden, fmt.Errorf("user %s may not get nodes/stats", user.Username)
	}
	return http.StatusOK, nil
}

// hostOf names the node that reports a claim: that of its pod, or else the first.
func (n *Node) hostOf(claim *corev1.PersistentVolumeClaim) string {
	for _, pod := range n.usersOf(claim) {
		if pod.Spec.NodeName != "" {
			return pod.Spec.NodeName
		}
	}
	return Name
}

// summary reports every bound claim as if a pod of the same name had mounted it.
func (n *Node) summary(m *machine) stats.Summary {
	summary := stats.Summary{Node: stats.NodeStats{NodeName: m.name}, Pods: []stats.PodStats{}}
	for _, claim := range n.claims.List() {
		volume, ours := n.volumeOf(claim)
		if !ours || n.hostOf(claim) != m.name || ptr.Deref(claim.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock {
			continue
		}
		capacity := uint64(claim.Status.Capacity.Storage().Value())
		inodes := capacity / bytesPerInode
		used, files := measure(n.VolumeDir(volume.Name))
		used, files = min(used, capacity), min(files, inodes)
		summary.Pods = append(summary.Pods, stats.PodStats{
			PodRef: stats.PodReference{Namespace: claim.Namespace, Name: claim.Name, UID: string(claim.UID)},
			VolumeStats: []stats.VolumeStats{{
				Name:   "data",
				PVCRef: &stats.PVCReference{Namespace: claim.Namespace, Name: claim.Name},
				FsStats: stats.FsStats{
					Time:          metav1.Now(),
					CapacityBytes: &capacity, UsedBytes: &used, AvailableBytes: new(capacity - used),
					Inodes: &inodes, InodesUsed: &files, InodesFree: new(inodes - files),
				},
			}},
		})
	}
	return summary
}

// measure adds up apparent sizes, so that a sparse file fills a volume at no cost.
func measure(dir string) (bytes, files uint64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // A file that went during the walk uses nothing.
		}
		files++
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			bytes += uint64(info.Size())
		}
		return nil
	})
	return bytes, files
}
