package ledger

import (
	"maps"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	accountPrefix = "system:serviceaccount:"
	extraPrefix   = "authentication.kubernetes.io/"
)

// Holder is what the TokenReview said of a key's subject, so that the subject's rights can be reviewed again exactly as
// they were at issue. It is stored in a short form, since a ConfigMap holds only 1 MiB.
type Holder struct {
	UID string `json:"uid,omitempty"`
	// Groups is nil for a ServiceAccount with just the usual three.
	Groups *[]string `json:"groups,omitempty"`
	// These five are the extras that the API server gives a ServiceAccount. Extra has any others.
	Pod        string `json:"pod,omitempty"`
	PodUID     string `json:"podUID,omitempty"`
	Node       string `json:"node,omitempty"`
	NodeUID    string `json:"nodeUID,omitempty"`
	Credential string `json:"credential,omitempty"`

	Extra map[string]authenticationv1.ExtraValue `json:"extra,omitempty"`
}

// NewHolder returns the stored form of a user. Entry.User undoes it.
func NewHolder(user authenticationv1.UserInfo) *Holder {
	h := &Holder{UID: user.UID, Extra: maps.Clone(user.Extra)}
	if !slices.Equal(user.Groups, usualGroups(user.Username)) {
		h.Groups = new(append([]string{}, user.Groups...))
	}
	for key, field := range h.namedExtras() {
		if values := h.Extra[key]; len(values) == 1 && values[0] != "" {
			*field = values[0]
			delete(h.Extra, key)
		}
	}
	return h
}

func (h *Holder) namedExtras() map[string]*string {
	return map[string]*string{
		extraPrefix + "pod-name":      &h.Pod,
		extraPrefix + "pod-uid":       &h.PodUID,
		extraPrefix + "node-name":     &h.Node,
		extraPrefix + "node-uid":      &h.NodeUID,
		extraPrefix + "credential-id": &h.Credential,
	}
}

// User returns whom the key was issued to, and false if the entry has no Holder.
func (e Entry) User() (authenticationv1.UserInfo, bool) {
	if e.Holder == nil {
		return authenticationv1.UserInfo{}, false
	}
	user := authenticationv1.UserInfo{Username: e.Subject, UID: e.Holder.UID, Groups: usualGroups(e.Subject), Extra: map[string]authenticationv1.ExtraValue{}}
	if e.Holder.Groups != nil {
		user.Groups = *e.Holder.Groups
	}
	maps.Copy(user.Extra, e.Holder.Extra)
	for key, field := range e.Holder.namedExtras() {
		if *field != "" {
			user.Extra[key] = authenticationv1.ExtraValue{*field}
		}
	}
	return user, true
}

// PodUID is empty for a key whose token was not bound to a pod, and for an entry with no Holder.
func (e Entry) PodUID() string {
	if e.Holder == nil {
		return ""
	}
	return e.Holder.PodUID
}

// SubjectOf returns the user name of a ServiceAccount.
func SubjectOf(account cache.ObjectName) string {
	return accountPrefix + account.Namespace + ":" + account.Name
}

// AccountOf returns the ServiceAccount that has a user name, and false for any other kind of user.
func AccountOf(subject string) (cache.ObjectName, bool) {
	rest, isAccount := strings.CutPrefix(subject, accountPrefix)
	namespace, name, hasBoth := strings.Cut(rest, ":")
	return cache.NewObjectName(namespace, name), isAccount && hasBoth
}

func usualGroups(subject string) []string {
	account, isAccount := AccountOf(subject)
	if !isAccount {
		return nil
	}
	return []string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace, "system:authenticated"}
}
