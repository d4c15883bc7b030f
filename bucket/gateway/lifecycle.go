package gateway

import (
	"encoding/xml"
	"math"

	"github.com/platformd/platformd/bucket/internal/s3error"
)

// maxLifecycleRules is S3's limit.
const maxLifecycleRules = 1000

var lifecycleSchema = schema{
	root: "LifecycleConfiguration",
	children: map[string][]string{
		"LifecycleConfiguration":         {"Rule"},
		"Rule":                           {"ID", "Status", "Prefix", "Filter", "Expiration", "AbortIncompleteMultipartUpload"},
		"Filter":                         {"Prefix", "ObjectSizeGreaterThan", "ObjectSizeLessThan", "And"},
		"And":                            {"Prefix", "ObjectSizeGreaterThan", "ObjectSizeLessThan"},
		"Expiration":                     {"Days", "Date", "ExpiredObjectDeleteMarker"},
		"AbortIncompleteMultipartUpload": {"DaysAfterInitiation"},
	},
	repeated: "Rule",
	unsupported: map[string]string{
		"Tag":                         "a rule cannot select by tag. Filter by prefix or size",
		"Transition":                  "the store has one storage class. Leave it out",
		"NoncurrentVersionTransition": "the store keeps no older versions. Leave it out",
		"NoncurrentVersionExpiration": "the store keeps no older versions. Leave it out",
	},
}

type lifecycle struct {
	XMLName xml.Name        `xml:"LifecycleConfiguration"`
	Rules   []lifecycleRule `xml:"Rule"`
}

type lifecycleRule struct {
	ID     exactText `xml:",omitempty"`
	Status string
	// Prefix is the older form of Filter.Prefix. Garage does not know it.
	Prefix     exactText `xml:",omitempty"`
	Filter     *lifecycleFilter
	Expiration *lifecycleExpiration
	Abort      *lifecycleAbort `xml:"AbortIncompleteMultipartUpload"`
}

type lifecycleFilter struct {
	objectConditions
	And *objectConditions
}

// objectConditions select objects. The zero value selects all.
type objectConditions struct {
	Prefix                exactText `xml:",omitempty"`
	ObjectSizeGreaterThan *number
	ObjectSizeLessThan    *number
}

type lifecycleExpiration struct {
	Days                      *number
	Date                      *string
	ExpiredObjectDeleteMarker bool `xml:",omitempty"`
}

type lifecycleAbort struct {
	DaysAfterInitiation *number
}

// rewriteLifecycle returns the same rules in the form that Garage understands, or says what it cannot do.
func rewriteLifecycle(body []byte) ([]byte, error) {
	var config lifecycle
	if err := decode(body, lifecycleSchema, &config); err != nil {
		return nil, err
	}
	if len(config.Rules) > maxLifecycleRules {
		return nil, s3error.InvalidRequest("A bucket may have at most %d lifecycle rules.", maxLifecycleRules)
	}
	for i, rule := range config.Rules {
		selected, err := rule.conditions()
		if err != nil {
			return nil, err
		}
		if err := rule.checkActions(selected); err != nil {
			return nil, err
		}
		rule.Prefix = ""
		rule.Filter = nil
		if selected != (objectConditions{}) {
			rule.Filter = &lifecycleFilter{And: &selected}
		}
		config.Rules[i] = rule
	}
	return xml.Marshal(config)
}

// conditions joins the three places in which a rule can say which objects it is for.
func (r lifecycleRule) conditions() (objectConditions, error) {
	var selected objectConditions
	if r.Filter != nil {
		selected = r.Filter.objectConditions
	}
	if r.Filter != nil && r.Filter.And != nil {
		if selected != (objectConditions{}) {
			return selected, s3error.MalformedXML("Rule %q has conditions both within <And> and beside it. Put all of them within.", r.ID)
		}
		selected = *r.Filter.And
	}
	if r.Prefix != "" {
		if selected.Prefix != "" && selected.Prefix != r.Prefix {
			return selected, s3error.MalformedXML("Rule %q has one <Prefix> within <Filter> and another beside it. Keep one.", r.ID)
		}
		selected.Prefix = r.Prefix
	}
	return selected, nil
}

func (r lifecycleRule) checkActions(selected objectConditions) error {
	bySize := selected.ObjectSizeGreaterThan != nil || selected.ObjectSizeLessThan != nil
	switch {
	case r.Expiration != nil && r.Expiration.ExpiredObjectDeleteMarker:
		return s3error.NotImplemented("<ExpiredObjectDeleteMarker> is not supported: the store keeps no older versions. Leave it out.")
	case r.Expiration != nil && r.Expiration.Days.exceeds(math.MaxInt32):
		return s3error.InvalidArgument("Rule %q: <Days> may be at most %d.", r.ID, math.MaxInt32)
	case r.Abort != nil && r.Abort.DaysAfterInitiation.exceeds(math.MaxInt32):
		return s3error.InvalidArgument("Rule %q: <DaysAfterInitiation> may be at most %d.", r.ID, math.MaxInt32)
	case r.Abort != nil && bySize:
		// Garage would abort the uploads of every size.
		return s3error.InvalidRequest("Rule %q: <AbortIncompleteMultipartUpload> cannot be filtered by size. Give it a rule of its own.", r.ID)
	}
	return nil
}
