// Package hot evaluates Heat Orchestration Templates: their versions, parameters, conditions,
// functions, environments and nesting, and the OS::Heat resource types that only compute. It knows
// nothing of clusters; its caller supplies the resource types that do. It reads local files and
// changes nothing.
package hot

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"systole/stack/value"
	"systole/stack/yaql"
)

// Limits on what a template may ask for. The first three are Heat's defaults.
const (
	MaxFileSize  = 512 << 10
	MaxNesting   = 5
	MaxResources = 1000
	// MaxWork bounds the sum of the weights (see value.Weigh) of all that is read and computed.
	MaxWork = 128 << 20
)

// Options say what to render.
type Options struct {
	// Name is the stack's name; "stack" if it is empty.
	Name string
	// Template and Environments are paths. A later environment overrides an earlier one.
	Template     string
	Environments []string
	// Text, if not empty, is the template's content, so that its file need not exist.
	Text string
	// Earlier has the values from the last apply. A parameter that is given no other
	// value takes its value from here, and not the template's default.
	Earlier map[string]value.Value
	// Parameters override those of the environments.
	Parameters map[string]string
	// Types are the resource types beside OS::Heat's.
	Types map[string]Type
	// Zones is the result of Fn::GetAZs.
	Zones []string
	// Random is Result.Random of the stack's last render, so that random strings keep their values.
	Random map[string]Random
	Yaql   yaql.Limits
	// LastKeyWins accepts a map that has a key twice, as Heat does.
	LastKeyWins bool
}

// A Type makes a resource from its definition. It reports errors through Definition.Properties.
// It is called once for each resource, after the resources that this one refers to.
type Type func(*Definition) Resource

// Definition is a resource as a template declares it, with its functions resolved.
type Definition struct {
	// Path holds the names of the nested templates and groups around the resource, then its own.
	Path       []string
	Type       string
	Properties *Fields
	// Policy is the resource's own deletion policy, or else that of what encloses it.
	Policy DeletionPolicy
}

// Resource is what other parts of a template see of a resource.
type Resource struct {
	// ID is the result of get_resource.
	ID         string
	Attributes *value.Map
}

// DeletionPolicy says what becomes of a resource when it leaves its stack.
type DeletionPolicy string

// The deletion policies.
const (
	Delete   DeletionPolicy = "Delete"
	Retain   DeletionPolicy = "Retain"
	Snapshot DeletionPolicy = "Snapshot"
)

// Result is a rendered template.
type Result struct {
	Description string
	Parameters  []Parameter
	Outputs     *value.Map
	// Random holds the values of OS::Heat::RandomString, by the resource's path.
	Random  map[string]Random
	Secrets *Secrets
}

// Parameter is a parameter of the top template with the value that it took.
type Parameter struct {
	Name              string
	Value             value.Value
	Hidden, Immutable bool
	// Given is false if the value is the template's default.
	Given bool
}

// render is what all the stacks of one Render share.
type render struct {
	Options
	files       *files
	environment *environment
	secrets     *Secrets
	random      map[string]Random
	expressions map[string]*yaql.Expression
	resources   int
	work        int
}

// Render evaluates a template. An error is an *Error, and shows no hidden value.
func Render(options Options) (*Result, error) {
	options.Name = cmp.Or(options.Name, "stack")
	r := &render{
		Options: options, files: newFiles(), secrets: &Secrets{},
		random: map[string]Random{}, expressions: map[string]*yaql.Expression{},
	}
	r.files.lastKeyWins = options.LastKeyWins
	if options.Text != "" {
		r.files.texts[filepath.Clean(options.Template)] = options.Text
	}
	result, err := r.run()
	var e *Error
	if errors.As(err, &e) {
		e.Message = r.secrets.Mask(e.Message)
	}
	return result, err
}

func (r *render) run() (*Result, error) {
	t, err := r.files.template(filepath.Clean(r.Template), nil)
	if err != nil {
		return nil, err
	}
	if r.environment, err = r.readEnvironments(t); err != nil {
		return nil, err
	}
	for name, v := range r.Earlier {
		if !r.environment.gives(name) && t.parameter(name) != nil {
			r.environment.parameters[name] = given{v, &place{file: "the last value of parameter " + name}}
		}
	}
	s := &stack{render: r, template: t, registry: r.environment.registry}
	if err := s.build(r.environment.parameters); err != nil {
		return nil, err
	}
	result := &Result{Random: r.random, Secrets: r.secrets}
	if description, ok := t.sections.Get("description").(value.String); ok {
		result.Description = string(description)
	}
	for _, p := range t.parameters {
		result.Parameters = append(result.Parameters, Parameter{
			p.name, s.parameters.Get(p.name), p.hidden, p.immutable, r.environment.gives(p.name),
		})
	}
	if result.Outputs, err = s.allOutputs(); err != nil {
		return nil, err
	}
	return result, nil
}

// charge counts a value against the limits on size and work.
func (r *render) charge(v value.Value) error {
	weight := value.Weigh(v, value.MaxDocument)
	if weight > value.MaxDocument {
		return errTooLarge
	}
	return r.spend(weight)
}

func (r *render) spend(weight int) error {
	r.work += weight
	if r.work > MaxWork {
		return errTooMuchWork
	}
	return nil
}

var (
	errTooLarge    = errors.New("the value takes more than 16 MiB, or nests more than 100 deep")
	errTooMuchWork = errors.New("the stack computes more than 128 MiB of values")
)

// ReadFields reads a file of YAML or JSON that holds a map of plain values, by the rules and within
// the limits of a template.
func ReadFields(path string) (*Fields, error) {
	m, err := newFiles().document(path, nil)
	if err != nil {
		return nil, err
	}
	return newFields(m, m, &place{file: path}), nil
}

func unwrapPath(err error) error {
	var e *os.PathError
	if errors.As(err, &e) {
		return e.Err
	}
	return err
}
