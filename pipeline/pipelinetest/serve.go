package pipelinetest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/platformd/platformd/pipeline/engine"
)

// RoundTrip serves the Kubernetes API in the caller's goroutine. With no socket involved, a fake clock can tell when
// everything waits.
func (c *cluster) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body) // client-go sends from memory.
		_ = request.Body.Close()
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Request: request}
	at := parsePath(request.URL.Path)
	var reply runtime.Object
	var err error
	if request.URL.Query().Get("watch") != "true" {
		reply, err = c.serve(request, at, body)
	} else if err = c.injected(Watch, at); err == nil {
		response.Body = c.watch(request.Context(), at)
		return response, nil
	}
	if err != nil {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			refusal = apierrors.NewInternalError(err)
		}
		status := refusal.Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		reply = &status
		response.StatusCode = int(status.Code)
	}
	text, err := json.Marshal(reply)
	response.Body = io.NopCloser(bytes.NewReader(text))
	return response, err
}

// parsePath reads /api/v1/… and /apis/GROUP/VERSION/…, and ignores a subresource.
func parsePath(path string) (at key) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	if parts[0] == "apis" {
		at.resource.Group = parts[1]
		parts = parts[1:]
	}
	parts = parts[2:]
	if len(parts) > 2 && parts[0] == "namespaces" {
		at.namespace = parts[1]
		parts = parts[2:]
	}
	at.resource.Resource = parts[0]
	if len(parts) > 1 {
		at.name = parts[1]
	}
	return at
}

func (c *cluster) serve(request *http.Request, at key, body []byte) (runtime.Object, error) {
	patchType := types.PatchType(request.Header.Get("Content-Type"))
	verb := map[string]Verb{http.MethodGet: Get, http.MethodDelete: Delete}[request.Method]
	if patchType == types.ApplyYAMLPatchType {
		verb = Apply
	}
	if err := c.injected(verb, at); err != nil {
		return nil, err
	}
	present := c.objects[at]
	switch {
	case verb == Get && at.name == "":
		return c.list(at, request.URL.Query())
	case request.Method == http.MethodPost || verb == Apply && present == nil:
		return c.create(at, body)
	case present == nil:
		return nil, apierrors.NewNotFound(at.resource, at.name)
	case verb == Get:
		return present, nil
	case verb == Delete:
		var options metav1.DeleteOptions
		_ = json.Unmarshal(body, &options) // A delete may have no body.
		if options.Preconditions != nil && ptr.Deref(options.Preconditions.UID, present.GetUID()) != present.GetUID() {
			return nil, apierrors.NewConflict(at.resource, at.name, errors.New("it has another UID"))
		}
		c.remove(at)
		return present, nil
	}
	return c.change(at, patchType, body)
}

func (c *cluster) list(at key, query url.Values) (runtime.Object, error) {
	selector, err := labels.Parse(query.Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	run, byRun := strings.CutPrefix(query.Get("fieldSelector"), "spec.run=")
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion("v1")
	list.SetKind("List")
	for other, object := range c.objects {
		isInScope := other.resource == at.resource && other.namespace == at.namespace
		isOfRun := !byRun || c.records[object.GetUID()].Run == run
		if isInScope && isOfRun && selector.Matches(labels.Set(object.GetLabels())) {
			list.Items = append(list.Items, *object)
		}
	}
	slices.SortFunc(list.Items, func(a, b engine.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return list, nil
}

func (c *cluster) create(at key, body []byte) (runtime.Object, error) {
	object := &engine.Object{}
	if err := object.UnmarshalJSON(body); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	at.name = object.GetName()
	switch {
	case object.GetUID() != "":
		return nil, apierrors.NewConflict(at.resource, at.name, errors.New("no object has that UID"))
	case c.objects[at] != nil:
		return nil, apierrors.NewAlreadyExists(at.resource, at.name)
	}
	object = c.insert(at, object)
	if !at.isBookkeeping() {
		c.made.Insert(object.GetUID())
	}
	return object, nil
}

// change treats an apply as a merge patch, so it keeps a field that the manifest has dropped.
func (c *cluster) change(at key, patchType types.PatchType, body []byte) (runtime.Object, error) {
	present := c.objects[at]
	text, err := present.MarshalJSON()
	switch {
	case err != nil:
	case patchType == types.JSONPatchType:
		var patch jsonpatch.Patch
		if patch, err = jsonpatch.DecodePatch(body); err == nil {
			text, err = patch.Apply(text)
		}
	case string(patchType) == runtime.ContentTypeJSON:
		text = body
	default:
		text, err = jsonpatch.MergePatch(text, body)
	}
	object := &engine.Object{}
	if err = cmp.Or(err, object.UnmarshalJSON(text)); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if object.GetUID() != present.GetUID() || object.GetResourceVersion() != present.GetResourceVersion() {
		return nil, apierrors.NewConflict(at.resource, at.name, errors.New("the object has been modified"))
	}
	return c.store(at, object), nil
}

// stream is the body of a watch. Sending never blocks.
type stream struct {
	changed *sync.Cond
	pending bytes.Buffer
	closed  bool
	forget  func()
}

func (c *cluster) watch(ctx context.Context, scope key) *stream {
	s := &stream{changed: sync.NewCond(&c.mu)}
	s.forget = func() { delete(c.watches, s) }
	c.watches[s] = scope
	context.AfterFunc(ctx, func() { _ = s.Close() })
	return s
}

func (s *stream) send(change watch.EventType, object *engine.Object) {
	_ = json.NewEncoder(&s.pending).Encode(metav1.WatchEvent{Type: string(change), Object: runtime.RawExtension{Object: object}}) // It came from JSON.
	s.changed.Broadcast()
}

func (s *stream) Read(into []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for s.pending.Len() == 0 && !s.closed {
		s.changed.Wait()
	}
	return s.pending.Read(into)
}

func (s *stream) Close() error {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	s.closed = true
	s.forget()
	s.changed.Broadcast()
	return nil
}
