package quota

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/platformd/platformd/bucket/garage"
)

func TestWhichNodesLimitAWrite(t *testing.T) {
	down := storageNode(1)
	down.Up = false
	draining := garage.Node{Up: true, Draining: true, Data: &garage.Space{Available: 1}}
	joining := garage.Node{Up: true, Data: &garage.Space{Available: 1}}
	unreported := garage.Node{Up: true, Role: &garage.Role{Capacity: 1}}
	for name, test := range map[string]struct {
		third garage.Node
		want  Survey
	}{
		"the fullest does":                       {storageNode(1), Survey{gateways: 3, leastFree: 1, complete: true}},
		"one that is down does not":              {down, Survey{gateways: 2, leastFree: 50, complete: true}},
		"one that is leaving the layout does":    {draining, Survey{gateways: 3, leastFree: 1, complete: true}},
		"one with no role only takes a share":    {joining, Survey{gateways: 3, leastFree: 50, complete: true}},
		"one that has not reported holds it all": {unreported, Survey{gateways: 3, leastFree: 50}},
	} {
		require.Equal(t, test.want, surveyAt(time.Time{}, storageNode(50), storageNode(90), test.third), name)
	}
	require.Equal(t, Survey{gateways: 1, leastFree: math.MaxInt64, complete: true}, surveyAt(time.Time{}, unreported, down),
		"a node that is alone measures its own volume")
}

func TestNoWriteGoesOnWithoutARecentSurvey(t *testing.T) {
	complete := Survey{at: at(0), complete: true}
	for name, test := range map[string]struct {
		in      SurveyInput
		want    SurveyDecision
		refused bool
	}{
		"a new one is used":                         {in: SurveyInput{Last: complete, Now: at(5000)}, want: SurveyDecision{Usable: true}},
		"an older one is used while it is renewed":  {in: SurveyInput{Last: complete, Now: at(5001)}, want: SurveyDecision{Usable: true, Renew: true}},
		"also if the last renewal failed":           {in: SurveyInput{Last: complete, LastFailed: true, HasWaited: true, Now: at(14_999)}, want: SurveyDecision{Usable: true, Renew: true}},
		"one that is too old is not used":           {in: SurveyInput{Last: complete, Now: at(15_000)}, want: SurveyDecision{Renew: true}},
		"the first write waits for one":             {in: SurveyInput{Now: at(0)}, want: SurveyDecision{Renew: true}},
		"a failure from before it does not stop it": {in: SurveyInput{LastFailed: true, Now: at(0)}, want: SurveyDecision{Renew: true}},
		"a failure that it waited for does":         {in: SurveyInput{LastFailed: true, HasWaited: true, ArrivedAt: at(0), Now: at(1)}, refused: true},
		"an incomplete one is made again after a pause": {
			in: SurveyInput{Last: Survey{at: at(0)}, HasWaited: true, ArrivedAt: at(0), Now: at(100)}, want: SurveyDecision{RetryAfter: 400 * time.Millisecond},
		},
		"a node that never reports stops the write": {in: SurveyInput{Last: Survey{at: at(12_000)}, HasWaited: true, ArrivedAt: at(0), Now: at(12_001)}, refused: true},
	} {
		got := DecideSurvey(test.in)
		require.Equal(t, test.refused, got.Refusal != nil, name)
		got.Refusal = nil
		require.Equal(t, test.want, got, name)
	}
}
