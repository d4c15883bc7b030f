package plan

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	celtypes "cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/platformd/platformd/pipeline/engine"
)

// costLimit stops an expression after about a tenth of a second.
const costLimit = 1_000_000

// The variables of expressions.
const (
	varParams    = "params"
	varResources = "resources"
	varSecrets   = "secrets"
	varLive      = "live"
	varDesired   = "desired"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		ext.Strings(), ext.Encoders(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(10_000),
		// A reference must start with its variable, so it cannot call string() the usual way.
		cel.Function("toString", cel.MemberOverload("dyn_toString", []*cel.Type{cel.DynType}, cel.StringType,
			cel.UnaryBinding(func(value ref.Val) ref.Val { return value.ConvertToType(celtypes.StringType) }))),
	}
	for _, name := range []string{varParams, varResources, varLive, varDesired} {
		options = append(options, cel.Variable(name, cel.MapType(cel.StringType, cel.DynType)))
	}
	return cel.NewEnv(options...)
})

// expression is compiled CEL.
type expression struct {
	source  string
	program cel.Program
	// variables are those that it uses, and reads the ids that it takes from resources.
	variables sets.Set[string]
	reads     []string
}

// scope has the value of each variable.
type scope = map[string]any

// expressions compiles each text once.
type expressions map[string]*expression

// compile refuses an expression that uses a variable other than params and those allowed.
func (compiled expressions) compile(source string, allowed ...string) (*expression, error) {
	e := compiled[source]
	if e == nil {
		var err error
		if e, err = compile(source); err != nil {
			return nil, err
		}
		compiled[source] = e
	}
	if extra := sets.List(e.variables.Clone().Delete(varParams).Delete(allowed...)); len(extra) > 0 {
		return nil, fmt.Errorf("%s is not known here; use %s", extra[0], strings.Join(append(allowed, varParams), " or "))
	}
	return e, nil
}

func compile(source string) (*expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(quoteDashedIDs(source))
	if issues.Err() != nil {
		return nil, fmt.Errorf("%q is not valid CEL: %s", source, issues.Errors()[0].Message)
	}
	e := &expression{source: source, variables: sets.New[string]()}
	for _, name := range celast.MatchDescendants(celast.NavigateAST(checked.NativeRep()), celast.KindMatcher(celast.IdentKind)) {
		switch variable := name.AsIdent(); variable {
		case varResources:
			id, ok := selectedFrom(name)
			if !ok {
				return nil, fmt.Errorf(`%q must name a resource, as in resources.ID or resources["ID"]`, source)
			}
			e.reads = append(e.reads, id)
			fallthrough
		case varParams, varLive, varDesired:
			e.variables.Insert(variable)
		}
	}
	e.program, err = env.Program(checked, cel.CostLimit(costLimit))
	return e, err
}

// selectedFrom returns the constant key that is looked up in a variable.
func selectedFrom(variable celast.NavigableExpr) (string, bool) {
	switch use, ok := variable.Parent(); {
	case ok && use.Kind() == celast.SelectKind:
		return use.AsSelect().FieldName(), true
	case ok && use.Kind() == celast.CallKind && use.AsCall().FunctionName() == operators.Index:
		id, ok := use.AsCall().Args()[1].AsLiteral().(celtypes.String)
		return string(id), ok
	}
	return "", false
}

var dashedID = regexp.MustCompile(stringLiteral + `|\bresources\.\w+(?:-\w+)+`)

const stringLiteral = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

// quoteDashedIDs lets resources.my-app mean what it seems to. CEL would read a subtraction, which makes no sense there.
func quoteDashedIDs(source string) string {
	return dashedID.ReplaceAllStringFunc(source, func(match string) string {
		if id, ok := strings.CutPrefix(match, varResources+"."); ok {
			return varResources + `["` + id + `"]`
		}
		return match
	})
}

// value evaluates the expression to JSON. A field that is not there is an engine.NotYet.
func (e *expression) value(variables scope) (any, error) {
	result, _, err := e.program.Eval(variables)
	if err == nil {
		return toJSON(result)
	}
	err = fmt.Errorf("%s: %w", e.source, err)
	if text := err.Error(); strings.Contains(text, "no such key") || strings.Contains(text, "index out of") {
		return nil, engine.NotYet{Cause: err}
	}
	return nil, err
}

// holds is false if a field is not there.
func (e *expression) holds(variables scope) (bool, error) {
	value, err := e.value(variables)
	if _, missing := errors.AsType[engine.NotYet](err); missing {
		return false, nil
	}
	result, ok := value.(bool)
	if err == nil && !ok {
		err = fmt.Errorf("%s must give true or false", e.source)
	}
	return result, err
}

func toJSON(value ref.Val) (any, error) {
	switch value := value.(type) {
	case celtypes.Null:
		return nil, nil
	case celtypes.Bool, celtypes.Int, celtypes.Double, celtypes.String:
		return value.Value(), nil
	case *celtypes.Optional:
		if !value.HasValue() {
			return nil, nil
		}
		return toJSON(value.GetValue())
	case traits.Lister:
		list := []any{}
		for items := value.Iterator(); items.HasNext() == celtypes.True; {
			item, err := toJSON(items.Next())
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	case traits.Mapper:
		fields := map[string]any{}
		for keys := value.Iterator(); keys.HasNext() == celtypes.True; {
			key := keys.Next()
			field, err := toJSON(value.Get(key))
			if err != nil {
				return nil, err
			}
			fields[fmt.Sprint(key.Value())] = field
		}
		return fields, nil
	}
	return nil, fmt.Errorf("a %s has no place in a manifest; convert it with .toString()", value.Type().TypeName())
}
