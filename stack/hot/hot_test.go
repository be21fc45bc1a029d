package hot

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"systole/stack/value"
)

const head = "heat_template_version: wallaby\n"

// tree is a folder of files. The template is main.yaml, and the environments are env*.yaml.
type tree map[string]string

func (files tree) write(t testing.TB) Options {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	environments, _ := filepath.Glob("env*.yaml")
	return Options{Template: "main.yaml", Environments: environments, Zones: []string{"east", "west"}}
}

// outcome gives the output named out as JSON, or the error.
func outcome(options Options) string {
	result, err := Render(options)
	if err != nil {
		return "error: " + err.Error()
	}
	return value.JSON(result.Outputs.Get("out"))
}

func (files tree) expect(t *testing.T, want string) {
	t.Helper()
	got := outcome(files.write(t))
	fault, ok := strings.CutPrefix(want, "error: ")
	if got != want && (!ok || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, fault)) {
		t.Errorf("%.300s\ngave %s\nwant %s", files["main.yaml"], got, want)
	}
}

// Each line is a version, a value and its result.
const functions = `
2013-05-23 | {Fn::Join: [-, {Fn::GetAZs: ''}]}                        | "east-west"
2013-05-23 | {Fn::Select: [-1, {Fn::Split: [/, x/y]}]}                | "y"
2013-05-23 | {Fn::Replace: [{N: {Ref: port}}, 'p=N']}                 | "p=80"
2013-05-23 | {Fn::MemberListToMap: [K, V, [.member.0.V=2, .member.0.K=x]]} | {"x": "2"}
2014-10-16 | {Ref: port}                                              | error: removed in version 2014-10-16
2014-10-16 | {digest: [md5, x]}                                       | {"digest": ["md5", "x"]}
2015-04-30 | {digest: [md5, x]}                                       | "9dd4e461268c8034f5c8564e155c67a6"
2015-04-30 | {list_join: [' ', [x], [y]]}                             | error: must be [delimiter, [string, ...]]
2015-10-15 | {list_join: [' ', [x, {z: 1, b: 2}], [y]]}               | "x {\"b\": 2, \"z\": 1} y"
2015-10-15 | {str_split: [., a.b.c, -2]}                              | "b"
2016-04-08 | {map_merge: [{x: 1, y: 1}, null, {x: 2}]}                | {"x": 2, "y": 1}
2016-04-08 | {repeat: {for_each: {K: {x: 1}}, template: K}}           | error: must be a list
newton     | {repeat: {for_each: {K: {x: 1}, J: [p, q]}, template: {K: J}}} | [{"x": "p"}, {"x": "q"}]
newton     | {map_replace: [{x: old}, {keys: {x: y}, values: {old: new}}]} | {"y": "new"}
newton     | {if: [{or: [false, {equals: [{get_param: port}, 80]}]}, web, {get_param: absent}]} | "web"
newton     | {yaql: {expression: $.data + 1, data: {get_param: port}}} | 81
ocata      | {str_replace_strict: {template: x, params: {y: 1}}}      | error: placeholder y is not in the template
ocata      | {filter: [[null], [x, null]]}                            | ["x"]
pike       | {str_replace: {template: A AB, params: {A: AB, AB: A}}}  | "AB A"
pike       | {str_replace_vstrict: {template: x, params: {x: ''}}}    | error: the value of x is empty
pike       | {repeat: {for_each: {X: [a, b], Y: [c, d]}, template: XY, permutations: false}} | ["ac", "bd"]
pike       | {list_concat_unique: [[x, y], null, [x]]}                | ["x", "y"]
pike       | {make_url: {scheme: db, username: a b, host: '::1', port: 5, path: x, query: {k: /v}}} | "db://a%20b@[::1]:5/x?k=/v"
queens     | {if: [{contains: [x, [y]]}, 1, 2]}                       | 2
rocky      | [{if: [false, x]}]                                       | error: must be [condition, value if true, value if false]
wallaby    | [{if: [false, x]}, {k: {if: [false, x]}}]                | [{}]
wallaby    | [{get_param: [map, list, '1']}, {get_param: [map, absent]}] | ["y", ""]
wallaby    | {if: [{list_join: ['', [x]]}, 1, 2]}                     | error: cannot be used in a condition
`

func TestFunctionsOfEachVersion(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(functions)) {
		cells := strings.Split(line, " | ")
		tree{"main.yaml": "heat_template_version: " + cells[0] + `
parameters: {port: {type: number, default: '80'}, map: {type: json, default: '{"list": ["x", "y"]}'}}
outputs: {out: {value: ` + cells[1] + "}}"}.expect(t, strings.TrimSpace(cells[2]))
	}
}

func TestParameters(t *testing.T) {
	for _, c := range [][3]string{
		{"type: string", "010", `"8"`},
		{"type: boolean", "'Off'", "false"},
		{"type: comma_delimited_list", "'x, y'", `["x", " y"]`},
		{"type: number", "ten", "error: it must be a number"},
		{"type: number", "null", "error: no value is given"},
		{"type: number, constraints: [{range: {min: 1, max: 3}}]", "4", "error: it must be at least 1 and at most 3"},
		{"type: number, constraints: [{modulo: {step: 2, offset: 1}, description: An odd number.}]",
			"4", "error: An odd number."},
		{"type: string, constraints: [{length: {max: 2}}, {allowed_pattern: '(?!x).+'}]", "éé", `"\u00e9\u00e9"`},
		{"type: string, constraints: [{allowed_pattern: '[a-z]'}]", "ab", "error: it must match [a-z]"},
		{"type: string, constraints: [{allowed_pattern: '(a+)+$', description: Only a.}]",
			strings.Repeat("a", 50) + "b", "error: takes too long"},
		{"type: comma_delimited_list, constraints: [{allowed_values: [x]}]", "'x,y'", "error: the allowed values are"},
		{"type: string, constraints: [{custom_constraint: net_cidr}]", "10.0.0.1", "error: a valid net_cidr"},
		{"type: string, constraints: [{range: {min: 1}}]", "x", "error: does not suit the type string"},
		{"type: number, default: 0, constraints: [{range: {min: 1}}]", "1", "error: parameters.p.default"},
	} {
		tree{
			"main.yaml": head + "parameters: {p: {" + c[0] + "}}\noutputs: {out: {value: {get_param: p}}}",
			"env.yaml":  "parameters: {p: " + c[1] + "}",
		}.expect(t, c[2])
	}
}

const member = head + `
parameters: {name: {type: string}, port: {type: number, default: 1}}
outputs:
  address: {value: {str_replace: {template: {get_file: form.txt}, params: {NAME: {get_param: name}, PORT: {get_param: port}}}}}
  policy: {value: {resource_facade: deletion_policy}}
  faulty: {value: {str_split: [x, y, 9]}}
`

func nestedTree() tree {
	return tree{
		"main.yaml": head + `
conditions: {never: false}
resources:
  first: {type: OS::Heat::Value, properties: {value: {get_attr: [group, address]}}, depends_on: absent}
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: 2
      removal_policies: [{resource_list: ['0']}]
      resource_def: {type: Site::Member, properties: {name: n%index%}}
  one: {type: lib/member.yaml, properties: {name: x, port: '7'}, deletion_policy: retain}
  absent: {type: No::Such, condition: never}
outputs:
  out:
    value:
      - {get_attr: [first, value]}
      - {get_attr: [one, address]}
      - {get_attr: [one, policy]}
      - |
        two
        lines
      - end
`,
		"lib/member.yaml": member,
		"lib/form.txt":    "NAME:PORT",
		"env1.yaml":       "parameter_defaults: {port: 2}\nresource_registry: {'Site::*': 'Lib::*', Lib::Member: lib/member.yaml}\n",
		"env2.yaml":       "parameter_defaults:\n  port: 3\n",
	}
}

const nestedResult = `[["n1:3", "n2:3"], "x:7", "Retain", "two\nlines\n", "end"]`

func TestNestingGroupsAndEnvironments(t *testing.T) { nestedTree().expect(t, nestedResult) }

func TestCRLFAndBOMChangeNothing(t *testing.T) {
	files := nestedTree()
	for name, text := range files {
		if strings.HasSuffix(name, ".yaml") {
			files[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		}
	}
	files.expect(t, nestedResult)
}

func TestMergeStrategies(t *testing.T) {
	tree{
		"main.yaml": head + "parameters: {m: {type: json}, l: {type: comma_delimited_list}}\n" +
			"outputs: {out: {value: [{get_param: m}, {get_param: l}]}}",
		"env1.yaml": "parameter_merge_strategies: {default: merge, m: deep_merge}\nparameters: {m: {k: {x: 1}}, l: 'a,b'}",
		"env2.yaml": "parameters: {m: {k: {y: 2}}, l: [c]}",
	}.expect(t, `[{"k": {"x": 1, "y": 2}}, ["a", "b", "c"]]`)
}

func TestErrorsGiveFileLineAndPath(t *testing.T) {
	for body, want := range map[string]string{
		"outputs:\n  out:\n    value:\n      - x\n      - get_param: absent": "main.yaml:6: outputs.out.value[1].get_param: " +
			"there is no parameter absent",
		"resources:\n  m:\n    type: lib/member.yaml\n    properties:\n      name: x\n      prot: 1": "" +
			"main.yaml:7: resources.m.properties.prot: " +
			"unknown property; they are name, port",
		"resources: {m: {type: lib/member.yaml, properties: {name: x}}}\noutputs: {out: {value: {get_attr: [m]}}}": "" +
			"lib/member.yaml:7: outputs.faulty.value.str_split: " +
			"index 9 is outside the 1 parts (in resource m)",
		"resources:\n  a: {type: OS::Heat::None, depends_on: b}\n  b: {type: OS::Heat::None, depends_on: a}": "" +
			"main.yaml:4: resources.b.depends_on: " +
			"resources depend on one another in a circle: a -> b -> a",
		"outputs: {out: {value: {get_file: 'https://example.org/x'}}}": "main.yaml:2: outputs.out.value.get_file: " +
			"https://example.org/x is not a local file",
		"outputs: {out: {value: {get_file: lib}}}": "lib is not a regular file",
		"resource: {}": "main.yaml:2: resource: unknown key",
	} {
		tree{"main.yaml": head + body, "lib/member.yaml": member, "lib/form.txt": ""}.expect(t, "error: "+want)
	}
}

func TestErrorsHideSecrets(t *testing.T) {
	for _, use := range []string{
		"outputs: {out: {value: {get_param: {get_param: key}}}}",
		"outputs: {out: {value: {get_param: {str_split: [-, {get_param: key}, 1]}}}}",
		"resources: {m: {type: inner.yaml, properties: {n: {get_param: key}}}}",
	} {
		options := tree{
			"main.yaml":  head + "parameters: {key: {type: string, hidden: true}}\n" + use,
			"inner.yaml": head + "parameters: {n: {type: string, constraints: [{length: {max: 1}}]}}",
		}.write(t)
		options.Parameters = map[string]string{"key": "open-sesame"}
		if got := outcome(options); strings.Contains(got, "sesame") || !strings.Contains(got, Masked) {
			t.Errorf("%s gave %s", use, got)
		}
	}
}

func TestRandomStringLastsUntilItsPropertiesChange(t *testing.T) {
	options := tree{"main.yaml": head + `
parameters: {salt: {type: string, default: a}}
resources:
  r: {type: OS::Heat::RandomString, properties: {length: 20, salt: {get_param: salt}, character_classes: [{class: digits}], ` +
		`character_sequences: [{sequence: '#', min: 2}]}}
outputs: {out: {value: {get_attr: [r, value]}}}`}.write(t)
	first, err := Render(options)
	if err != nil {
		t.Fatal(err)
	}
	text := value.Text(first.Outputs.Get("out"))
	if !regexp.MustCompile(`^[0-9#]{20}$`).MatchString(text) || strings.Count(text, "#") < 2 || !first.Secrets.In(text) {
		t.Errorf("got %s", text)
	}
	options.Random = first.Random
	if again := outcome(options); again != `"`+text+`"` {
		t.Errorf("%s became %s", text, again)
	}
	options.Parameters = map[string]string{"salt": "b"}
	if salted := outcome(options); salted == `"`+text+`"` {
		t.Error("a new salt kept the value")
	}
}

// doubling writes count entries, of which each holds the one before twice.
func doubling(first, next string, count int) string {
	text := first
	for i := 1; i < count; i++ {
		text += strings.NewReplacer("THIS", fmt.Sprint("v", i), "LAST", fmt.Sprint("v", i-1)).Replace(next)
	}
	return text
}

func TestBombsAreRefused(t *testing.T) {
	const group = "{type: OS::Heat::ResourceGroup, properties: {count: 999, resource_def: %s}}"
	hundred := "[" + strings.Repeat("x, ", 99) + "x]"
	for want, files := range map[string]tree{
		"aliases expand to more than 16 MiB": {"main.yaml": head +
			doubling("description:\n- &v0 [x]\n", "- &THIS [*LAST, *LAST]\n", 60)},
		"main.yaml nests itself": {"main.yaml": head + "resources: {r: {type: other.yaml}}",
			"other.yaml": head + "resources: {r: {type: main.yaml}}"},
		"nest more than 5 deep": {"main.yaml": head + "resources: {r: " +
			strings.Repeat("{type: OS::Heat::ResourceGroup, properties: {resource_def: ", 6) +
			"{type: OS::Heat::None}" + strings.Repeat("}}", 6) + "}"},
		"more than 1000 resources": {"main.yaml": head + "resources: {r: " +
			fmt.Sprintf(group, fmt.Sprintf(group, "{type: OS::Heat::None}")) + "}"},
		"resources.v18.properties: the value takes more than 16 MiB": {"main.yaml": head +
			doubling("resources:\n  v0: {type: OS::Heat::Value, properties: {value: x}}\n",
				"  THIS: {type: OS::Heat::Value, properties: {value: [{get_attr: [LAST, value]}, {get_attr: [LAST, value]}]}}\n",
				60)},
		"repeat: the value takes more": {"main.yaml": head + "outputs: {out: {value: {repeat: {template: x, for_each: {A: &h " +
			hundred + ", B: *h, C: *h, D: *h, E: *h}}}}}"},
		"computes more than 128 MiB": {"main.yaml": head + "outputs: {out: {value: {str_replace: {template: " +
			strings.Repeat("often", 50000) + ", params: {often: b" +
			doubling("", ", THIS: x", 200) + "}}}}}"},
		"larger than 512 KiB": {"main.yaml": head + "#" + strings.Repeat("x", MaxFileSize)},
		"unknown type A::B": {"main.yaml": head + "resources: {r: {type: A::B}}",
			"env.yaml": "resource_registry: {'A::*': 'A::x*'}"},
	} {
		files.expect(t, "error: "+want)
	}
}

func FuzzRender(f *testing.F) {
	f.Add(nestedTree()["main.yaml"])
	for line := range strings.Lines(strings.TrimSpace(functions)) {
		cells := strings.Split(line, " | ")
		f.Add("heat_template_version: " + cells[0] + "\noutputs: {out: {value: " + cells[1] + "}}")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "get_file") {
			t.Skip("it could name any file")
		}
		path := filepath.Join(t.TempDir(), "main.yaml")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Render(Options{Template: path}); err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("the error names no file: %v", err)
		}
	})
}

// BenchmarkRender has the size and shape of a generated map of a cloud's endpoints.
func BenchmarkRender(b *testing.B) {
	var text strings.Builder
	text.WriteString(head + "parameters: {hosts: {type: json, default: {api: {ip: 10.0.0.1, port: 80}}}}\n" +
		"outputs:\n  out:\n    value:\n")
	for i := range 1000 {
		fmt.Fprintf(&text, `      service%d:
        uri:
          make_url:
            scheme: http
            host:
              str_replace:
                template: IP
                params:
                  IP:
                    get_param: [hosts, api, ip]
            port:
              get_param: [hosts, api, port]
`, i)
	}
	options := tree{"main.yaml": text.String()}.write(b)
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if _, err := Render(options); err != nil {
			b.Fatal(err)
		}
	}
}
