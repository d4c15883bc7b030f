package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/platformd/platformd/pipeline/engine"
)

// template is a string with references in it.
type template []piece

// piece has one of its fields set.
type piece struct {
	text       string
	expression *expression
	secret     *secretKey
}

type secretKey struct{ name, key string }

var (
	referenceStart = regexp.MustCompile(`\$\$\{|\$\{\s*(?:params|resources|secrets)\s*[.\[}]`)
	// braces finds the braces outside strings.
	braces = regexp.MustCompile(stringLiteral + `|[{}]`)
	// A reference to a Secret is matched here and not evaluated as CEL, whose errors could quote the value.
	secretReference = regexp.MustCompile(`^secrets(?:\.([-a-z0-9]+)|\[["']([-a-z0-9.]+)["']\])(?:\.([-\w.]+)|\[["']([-\w.]+)["']\])$`)
)

func (compiled expressions) parseTemplate(text string) (template, error) {
	var t template
	for {
		at := referenceStart.FindStringIndex(text)
		if at == nil {
			return t.withText(text), nil
		}
		t = t.withText(text[:at[0]])
		if isEscape := text[at[0]+1] == '$'; isEscape {
			t = t.withText("${")
			text = text[at[1]:]
			continue
		}
		source, rest, closed := cutReference(text[at[0]+len("${"):])
		if !closed {
			return nil, errors.New("a ${ has no }; close it, or write $${ for the text itself")
		}
		reference, err := compiled.parseReference(strings.TrimSpace(source))
		if err != nil {
			return nil, err
		}
		t = append(t, reference)
		text = rest
	}
}

func (t template) withText(text string) template {
	if text == "" {
		return t
	}
	return append(t, piece{text: text})
}

// cutReference cuts text at the brace that closes a reference.
func cutReference(text string) (source, rest string, closed bool) {
	end := 0
	depth := 1
	for {
		at := braces.FindStringIndex(text[end:])
		if at == nil {
			return "", "", false
		}
		switch text[end+at[0]] {
		case '{':
			depth++
		case '}':
			depth--
		}
		end += at[1]
		if depth == 0 {
			return text[:end-1], text[end:], true
		}
	}
}

func (compiled expressions) parseReference(source string) (piece, error) {
	if !strings.HasPrefix(source, varSecrets) {
		e, err := compiled.compile(source, varResources)
		return piece{expression: e}, err
	}
	parts := secretReference.FindStringSubmatch(source)
	if parts == nil {
		return piece{}, errors.New(`a Secret is read as ${secrets.NAME.KEY} or ${secrets["NAME"]["KEY"]}, with nothing else in the braces`)
	}
	return piece{secret: &secretKey{parts[1] + parts[2], parts[3] + parts[4]}}, nil
}

// fill keeps the type of a value that stands alone. A value is never parsed, so it cannot change the manifest's shape.
func (t template) fill(variables scope, secret func(secretKey) (string, error)) (any, error) {
	var text strings.Builder
	for _, p := range t {
		var value any = p.text
		var err error
		switch {
		case p.secret != nil:
			value, err = secret(*p.secret)
		case p.expression != nil:
			value, err = p.expression.value(variables)
			if len(t) == 1 {
				return value, err
			}
		}
		if err != nil {
			return nil, err
		}
		text.WriteString(asText(value))
		if text.Len() > engine.MaxManifestBytes {
			return nil, fmt.Errorf("the text is over %d bytes", engine.MaxManifestBytes)
		}
	}
	return text.String(), nil
}

func asText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil { // Only NaN and infinity fail.
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(encoded.String(), "\n")
}
