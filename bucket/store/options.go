package store

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/platformd/platformd/bucket/internal/capacity"
	"github.com/platformd/platformd/bucket/internal/topology"
	"github.com/platformd/platformd/bucket/replica"
	"github.com/platformd/platformd/shared/growth"
)

const (
	accessAuto        = "auto"
	accessDirect      = "direct"
	accessPortForward = "port-forward"

	spreadRequired  = "required"
	spreadPreferred = "preferred"
)

// Options are the store's settings. Flags gives them their defaults.
type Options struct {
	replicas      int32
	class         string
	image         string
	helperImage   string
	access        string
	spread        string
	endpoint      string
	sizing        capacity.Sizing
	floor         int64
	pod           podOptions
	assignedUser  bool
	rpcTimeout    time.Duration
	poll          time.Duration
	settle        time.Duration
	shutdownDelay time.Duration
	replaceAfter  time.Duration
	shrinkTimeout time.Duration
	resizeWait    time.Duration
	integrity     integrityOptions
}

// Flags registers the store's flags.
func (o *Options) Flags(fs *pflag.FlagSet) {
	o.sizing = capacity.Sizing{Reserve: 2 << 30, Step: 5 << 30, Limit: 1 << 40}
	o.floor = 1 << 30

	fs.Int32Var(&o.replicas, "store-replicas", 1, "Copies of each object: 1 or 3; changing it moves the data")
	fs.StringVar(&o.class, "store-class", "", "StorageClass of the store's volumes; changing it moves the data (default: the cluster's default class at first start)")
	fs.StringVar(&o.image, "store-image", "dxflrs/garage:v2.2.0", "Garage image")
	fs.StringVar(&o.helperImage, "store-helper-image", "platformd:dev", "Image from which store pods copy the platformd binary; changing it restarts them")
	fs.StringVar(&o.access, "store-access", accessAuto, "How the daemon reaches store pods: direct, port-forward, or auto (direct in a cluster and on loopback)")
	fs.StringVar(&o.spread, "store-spread", spreadRequired, "Whether replicas must run on different nodes: required or preferred")
	fs.StringVar(&o.endpoint, "s3-endpoint", "", "S3 URL that consumers are given (default: that of the Service system-s3)")
	fs.Var((*byteFlag)(&o.sizing.Reserve), "store-reserve", "Room on each volume beyond what the buckets need")
	fs.Var((*byteFlag)(&o.sizing.Step), "store-step", "Volume sizes are rounded up to a multiple of this")
	fs.Var((*byteFlag)(&o.sizing.Limit), "store-max-size", "No volume grows past this")
	fs.Var((*byteFlag)(&o.floor), "store-floor", "Writes are refused when they would leave less than this free on a volume")
	fs.Var(&podFlag{into: &o.pod}, "store-pod", "JSON or YAML with any of labels, annotations, resources, nodeSelector, nodeAffinity, tolerations, topologyKey, priorityClassName, imagePullSecrets and securityContext for store pods")
	fs.BoolVar(&o.assignedUser, "store-assigned-user", false, "Leave the user and group of store pods for the cluster to assign, as OpenShift requires")
	fs.DurationVar(&o.rpcTimeout, "store-rpc-timeout", replica.DefaultRPCTimeout, "How long one of three replicas waits for another before it turns to the third")
	fs.DurationVar(&o.poll, "store-poll", 20*time.Second, "How often a store at rest is checked for health and use")
	fs.DurationVar(&o.settle, "store-settle", 15*time.Second, "How long a replica must stay healthy before the next step of a change")
	fs.DurationVar(&o.shutdownDelay, "store-shutdown-delay", 5*time.Second, "How long a stopping store pod still takes requests, while the Service drops it")
	fs.DurationVar(&o.replaceAfter, "store-replace-after", 30*time.Minute, "How long a member whose volume cannot follow it waits for a dead or cordoned node before it is replaced; 0 is never")
	fs.DurationVar(&o.shrinkTimeout, "store-shrink-timeout", 10*time.Minute, "How long writes may be refused while three replicas become one; changing it tries again")
	fs.DurationVar(&o.resizeWait, "store-resize-wait", 15*time.Minute, "How long a volume's resize may stand still before its member is restarted, or moved to a larger volume")
	o.integrity.flags(fs)
}

func (o *Options) validate() error {
	switch {
	case o.replicas != 1 && o.replicas != topology.HighlyAvailable:
		return fmt.Errorf("--store-replicas is %d: use 1 or 3", o.replicas)
	case o.access != accessAuto && o.access != accessDirect && o.access != accessPortForward:
		return fmt.Errorf("--store-access is %q: use auto, direct or port-forward", o.access)
	case o.spread != spreadRequired && o.spread != spreadPreferred:
		return fmt.Errorf("--store-spread is %q: use required or preferred", o.spread)
	case o.class != "" && len(validation.IsDNS1123Subdomain(o.class)) > 0:
		return fmt.Errorf("--store-class is %q: use the name of a StorageClass", o.class)
	case o.image == "" || o.helperImage == "":
		return errors.New("--store-image and --store-helper-image must each name an image")
	case o.sizing.Reserve <= o.floor:
		return fmt.Errorf("--store-reserve (%s) must be above --store-floor (%s), or buckets could not be filled", growth.Format(o.sizing.Reserve), growth.Format(o.floor))
	case o.sizing.Limit <= o.sizing.Reserve:
		return fmt.Errorf("--store-max-size (%s) must be above --store-reserve (%s)", growth.Format(o.sizing.Limit), growth.Format(o.sizing.Reserve))
	case o.assignedUser && o.pod.SecurityContext != nil:
		return errors.New("--store-assigned-user has no effect beside a securityContext in --store-pod: drop one of them")
	case o.rpcTimeout < time.Second:
		return fmt.Errorf("--store-rpc-timeout is %s, in which a healthy replica may not finish a write: use 1s or more", o.rpcTimeout)
	case o.poll <= 0 || o.settle < 0 || o.shutdownDelay < 0:
		return errors.New("--store-poll must be positive, and --store-settle and --store-shutdown-delay not negative")
	case o.replaceAfter < 0:
		return fmt.Errorf("--store-replace-after is %s: use a time such as 30m, or 0 for never", o.replaceAfter)
	case o.shrinkTimeout <= 0 || o.resizeWait <= 0:
		return errors.New("--store-shrink-timeout and --store-resize-wait must be positive")
	case o.endpoint != "" && !isHTTPSOrigin(o.endpoint):
		return errors.New("--s3-endpoint must have the form https://HOST or https://HOST:PORT")
	}
	return o.integrity.validate()
}

// isHTTPSOrigin reports whether the URL has nothing but the scheme https, a host and perhaps a port.
func isHTTPSOrigin(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && "https://"+u.Host == strings.TrimSuffix(text, "/")
}

// customRPCTimeout is zero unless the pod needs to be told one. A pinned helper image may not know the flag.
func (o *Options) customRPCTimeout(factor int32) time.Duration {
	if factor < topology.HighlyAvailable || o.rpcTimeout == replica.DefaultRPCTimeout {
		return 0
	}
	return o.rpcTimeout
}

// byteFlag is a positive size written as a Kubernetes quantity.
type byteFlag int64

func (b *byteFlag) Type() string   { return "size" }
func (b *byteFlag) String() string { return growth.Format(int64(*b)) }

func (b *byteFlag) Set(text string) error {
	q, err := resource.ParseQuantity(text)
	if err != nil || q.CmpInt64(1<<20) < 0 || q.CmpInt64(1<<60) > 0 {
		return errors.New("want a size from 1Mi to 1Ei, such as 5Gi")
	}
	*b = byteFlag(q.Value())
	return nil
}
