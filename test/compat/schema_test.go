package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// schema is the part of JSON Schema that CRDs and the chart's values share.
type schema struct {
	Ref         string `json:"$ref"`
	Definitions map[string]schema
	Type        string
	Format      string
	IntOrString bool `json:"x-kubernetes-int-or-string"`
	Enum        []json.RawMessage
	Default     json.RawMessage
	Required    []string
	Properties  map[string]schema
	Items       *schema
	// AdditionalProperties is a schema or a boolean.
	AdditionalProperties json.RawMessage
}

func decodeFile[T any](t *testing.T, path string) (decoded T) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &decoded), path)
	return decoded
}

// describe gives all that must stay the same. That includes the required fields, since a new one refuses old objects.
func (s schema) describe() string {
	words := []string{s.Type, s.Format}
	if s.IntOrString {
		words = append(words, "int-or-string")
	}
	if s.Enum != nil {
		words = append(words, "enum")
	}
	if s.Default != nil {
		words = append(words, "default "+string(s.Default))
	}
	if s.Required != nil {
		words = append(words, "requiring "+strings.Join(slices.Sorted(slices.Values(s.Required)), ","))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func addSchema(found surface, path string, s schema, definitions map[string]schema) {
	if s.Ref != "" {
		s = definitions[strings.TrimPrefix(s.Ref, "#/definitions/")]
	}
	found[path] = s.describe()
	for _, value := range s.Enum {
		found[fmt.Sprintf("%s = %s", path, value)] = ""
	}
	for name, property := range s.Properties {
		addSchema(found, path+"."+name, property, definitions)
	}
	if s.Items != nil {
		addSchema(found, path+"[]", *s.Items, definitions)
	}
	var values schema
	if json.Unmarshal(s.AdditionalProperties, &values) == nil {
		addSchema(found, path+".*", values, definitions)
	}
}
