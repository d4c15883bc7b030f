package pki

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RotateAnnotation on the CA's Secret asks for a rotation, or changes the overlap of one whose next CA does not sign yet.
// Its value is the overlap, such as 720h. The daemon removes it with the write that takes it up.
const RotateAnnotation = "platformd.dev/rotate-ca"

// A rotation is stored in the CA's Secret alone, so each step is one write. tls.key is always the key that signs, and
// tls.crt the whole bundle with that key's certificate first. A daemon that knows nothing of rotation reads just those two.
const (
	nextKeyKey      = "next.key"
	linksKey        = "links.crt"
	rotationKey     = "rotation.json"
	rotationVersion = 1
)

// ErrSuppliedCA says that the CA is an operator's, which platformd never replaces.
var ErrSuppliedCA = errors.New("platformd did not make the CA in the Secret " + CASecretName + ", so it is yours to renew")

// rotationRecord is the content of rotation.json.
type rotationRecord struct {
	Version int             `json:"version"`
	Phase   Phase           `json:"phase"`
	Since   time.Time       `json:"since"`
	Overlap metav1.Duration `json:"overlap"`
	// Bundle is a digest of the tls.crt that the record describes. If someone has replaced that, the record is void.
	Bundle string `json:"bundle"`
}

// Rotation is the CA's Secret, opened to take the next step.
type Rotation struct {
	Progress
	// BadRequest says why the Secret's RotateAnnotation is passed over.
	BadRequest error

	secret *corev1.Secret
	ca     *Authority
}

// OpenRotation reads the CA's Secret, and leaves it as it is.
func OpenRotation(secret *corev1.Secret) (*Rotation, error) {
	ca, err := authorityOf(secret)
	if err != nil {
		return nil, err
	}
	if !ca.isOwn() {
		return nil, ErrSuppliedCA
	}
	r := &Rotation{Progress: Progress{End: ca.NotAfter()}, secret: secret, ca: ca}
	if text, asked := secret.Annotations[RotateAnnotation]; asked {
		if overlap, err := time.ParseDuration(text); err != nil || overlap < 0 {
			r.BadRequest = fmt.Errorf("the annotation %s is %q; give an overlap such as 720h, or use `platformd bucket rotate-ca`", RotateAnnotation, text)
		} else {
			r.Request = &overlap
		}
	}
	text, underWay := secret.Data[rotationKey]
	if !underWay {
		return r, nil
	}
	record, err := parseRotationRecord(text)
	if err != nil {
		return nil, fmt.Errorf("key %q of Secret %s/%s: %w, or remove that key to give the rotation up", rotationKey, secret.Namespace, secret.Name, err)
	}
	if record.Bundle == digest(ca.PEM()) {
		r.Phase, r.Since, r.Overlap = record.Phase, record.Since, record.Overlap.Duration
	}
	return r, nil
}

func parseRotationRecord(text []byte) (record rotationRecord, _ error) {
	if err := json.Unmarshal(text, &record); err != nil {
		return record, fmt.Errorf("%w; restore the Secret", err)
	}
	if record.Version != rotationVersion {
		return record, fmt.Errorf("it has format %d, and this platformd reads format %d; upgrade platformd", record.Version, rotationVersion)
	}
	if !slices.Contains([]Phase{PhasePublishing, PhaseOverlapping, PhaseRetiring}, record.Phase) {
		return record, fmt.Errorf("there is no phase %q; restore the Secret", record.Phase)
	}
	return record, nil
}

// CA returns the CA that signs.
func (r *Rotation) CA() *Authority { return r.ca }

// KeepsOldClients reports whether a client that knows only the CA that signs now will accept what its successor signs.
func (r *Rotation) KeepsOldClients() bool { return r.ca.canLink() }

// Advance returns the Secret as it is after the next step. If no step is due it returns nil, and how long to wait.
// Write the Secret with an update, so that of two writers only one takes the step.
func (r *Rotation) Advance(spread Spread, now time.Time) (_ *corev1.Secret, wait time.Duration, err error) {
	due, wait := r.decide(spread, now)
	if due == stepWait {
		return nil, wait, nil
	}
	secret := r.secret.DeepCopy()
	record := rotationRecord{Version: rotationVersion, Phase: r.Phase, Since: now, Overlap: metav1.Duration{Duration: r.Overlap}}
	switch due {
	case stepBegin:
		record.Phase, record.Overlap.Duration = PhasePublishing, r.takeRequest(secret, r.LongestOverlap(now))
		err = r.addNext(secret.Data, now)
	case stepSetOverlap:
		record.Since, record.Overlap.Duration = r.Since, r.takeRequest(secret, r.Overlap)
	case stepStartOverlap:
		record.Phase = PhaseOverlapping
	case stepSwitch:
		record.Phase = PhaseRetiring
		err = r.switchToNext(secret.Data, now)
	case stepRetire:
		secret.Data[corev1.TLSCertKey] = encodeCertificates(r.ca.cert)
		delete(secret.Data, rotationKey)
		return secret, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	record.Bundle = digest(secret.Data[corev1.TLSCertKey])
	secret.Data[rotationKey], err = json.Marshal(record)
	return secret, 0, err
}

// takeRequest removes the request from the Secret and returns its overlap.
func (r *Rotation) takeRequest(secret *corev1.Secret, otherwise time.Duration) time.Duration {
	if r.Request == nil {
		return otherwise
	}
	delete(secret.Annotations, RotateAnnotation)
	return *r.Request
}

func (r *Rotation) addNext(data map[string][]byte, now time.Time) error {
	next, err := NewAuthority(now)
	if err != nil {
		return err
	}
	data[corev1.TLSCertKey] = encodeCertificates(r.ca.cert, next.cert)
	data[nextKeyKey] = next.pair.Key
	return nil
}

// switchToNext also destroys the old key.
func (r *Rotation) switchToNext(data map[string][]byte, now time.Time) error {
	bundle := parseCertificates(r.ca.PEM())
	slices.Reverse(bundle)
	next, err := parseAuthority(KeyPair{Cert: encodeCertificates(bundle...), Key: data[nextKeyKey]})
	if err != nil {
		return fmt.Errorf("key %q of Secret %s: %w; restore the Secret, or remove its key %q to give the rotation up", nextKeyKey, CASecretName, err, rotationKey)
	}
	links, err := r.ca.linksFor(next, now)
	if err != nil {
		return err
	}
	data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey] = next.pair.Cert, next.pair.Key
	delete(data, nextKeyKey)
	delete(data, linksKey)
	if len(links) > 0 {
		data[linksKey] = encodeCertificates(links...)
	}
	return nil
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Describe says in one sentence where the rotation stands.
func (p Progress) Describe() string {
	format := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	switch p.Phase {
	case PhasePublishing:
		return "the next CA is on its way to the connection ConfigMaps"
	case PhaseOverlapping:
		return "the connection ConfigMaps have the next CA, which signs from " + format(p.SwitchTime())
	case PhaseRetiring:
		return "the new CA signs, and the old one stays in the ConfigMaps until no server uses it"
	}
	return "there is one CA, which ends at " + format(p.End)
}
