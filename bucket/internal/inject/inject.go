// Package inject adds the agent to the pods of a manifest.
//
// It edits YAML nodes, so comments, order and unknown fields stay. A document that needs no change is copied as it is,
// which makes a second run print the same bytes.
package inject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/cache"

	"github.com/platformd/platformd/bucket/internal/agent"
	"github.com/platformd/platformd/bucket/internal/catalog"
)

// Options say what to add. Those without a comment are the flags of the same names.
type Options struct {
	// Bucket has no namespace if it is in that of each workload.
	Bucket cache.ObjectName
	// Namespace is that of the workloads that name none.
	Namespace string
	// DefaultImage is asked if neither Image nor an agent that is already there has one.
	DefaultImage func() (string, error)

	Image       string
	Containers  []string
	Listen      string
	TLS         bool
	KeySecret   string
	KeyLifetime time.Duration

	// DropTLS and DropKeySecret take away what an agent that is already there would otherwise keep.
	DropTLS       bool
	DropKeySecret bool
}

// Result is the new manifest, and what its author should know about it.
type Result struct {
	Manifest []byte
	Notes    []string
}

// Inject returns YAML, for a file in YAML or JSON.
func Inject(file []byte, o Options) (Result, error) {
	if err := o.validate(); err != nil {
		return Result{}, err
	}
	documents, err := readDocuments(file)
	if err != nil {
		return Result{}, err
	}
	run := injection{options: o, seen: map[string]bool{}, copies: map[cache.ObjectName][]string{}}
	for _, d := range documents {
		for _, object := range d.objects() {
			if err := run.injectObject(d, object); err != nil {
				return Result{}, fmt.Errorf("%s: %w", object, err)
			}
		}
	}
	if err := run.checkComplete(); err != nil {
		return Result{}, err
	}
	manifest, err := writeDocuments(withCopies(documents, run.copies))
	return Result{Manifest: manifest, Notes: run.notes}, err
}

func (o Options) validate() error {
	if o.KeySecret != "" && len(validation.IsDNS1123Subdomain(o.KeySecret)) > 0 {
		return fmt.Errorf("--key-secret is %q, which cannot be the name of a Secret", o.KeySecret)
	}
	if strings.ContainsFunc(o.Image, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("--image is %q, which cannot be the name of an image", o.Image)
	}
	if o.KeyLifetime != 0 {
		return agent.CheckKeyLifetime(o.KeyLifetime)
	}
	return nil
}

// injection is one run over a manifest.
type injection struct {
	options Options
	notes   []string
	// seen has the names of the containers of all pods.
	seen map[string]bool
	// copies has the accounts that need each copy of the connection. Its namespace is empty where the workload's is.
	copies map[cache.ObjectName][]string
}

func (run *injection) injectObject(d *document, object object) error {
	written := text(object.node, "metadata", "namespace")
	namespace := cmp.Or(written, run.options.Namespace)
	bucket := cache.NewObjectName(cmp.Or(run.options.Bucket.Namespace, namespace), run.options.Bucket.Name)
	configMap, isCopy := catalog.ConnectionFor(bucket, namespace)
	label := bucket.Name
	if isCopy {
		label = bucket.Namespace + "-" + bucket.Name
	}

	for _, path := range object.podSpecs() {
		p := pod{document: d, spec: d.editPath(path)}
		if err := p.checkShape(); err != nil {
			return err
		}
		if !run.selects(p) {
			continue
		}
		notes, err := p.inject(sidecar{label: shortLabel(label), configMap: configMap}, run.options)
		if err != nil {
			return err
		}
		for _, note := range notes {
			run.notes = append(run.notes, fmt.Sprintf("%s: %s", object, note))
		}
		if isCopy {
			name := cache.NewObjectName(written, configMap)
			run.copies[name] = append(run.copies[name], p.account())
		}
	}
	return nil
}

func (run *injection) selects(p pod) bool {
	selected := len(run.options.Containers) == 0
	for _, container := range p.programs() {
		name := text(container, "name")
		run.seen[name] = true
		selected = selected || slices.Contains(run.options.Containers, name)
	}
	return selected
}

func (run *injection) checkComplete() error {
	if len(run.seen) == 0 {
		return errors.New("the manifest has no Pod and no pod template; give it a workload, such as a Deployment or a CronJob")
	}
	for _, name := range run.options.Containers {
		if !run.seen[name] {
			return fmt.Errorf("no pod of the manifest has a container %q; correct --container", name)
		}
	}
	return nil
}
