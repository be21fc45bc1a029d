package yaql

import (
	"errors"
	"strings"
	"testing"

	"systole/stack/value"
)

const nodes = `{"nodes": [{"name": "n2", "zone": "a", "cpus": 4}, {"name": "n1", "zone": "b", "cpus": 8}, ` +
	`{"name": "n3", "zone": "a", "cpus": 4}]}`

func evaluate(source string, limits Limits) (string, error) {
	root, _ := value.ParseJSON([]byte(nodes))
	e, err := Parse(source)
	if err != nil {
		return "", err
	}
	v, _, err := e.Eval(root, limits)
	return value.JSON(v), err
}

// Each line is an expression and its result.
const examples = `
2 + 3 * -4                                              ==> -10
[-9 / 2, -9 mod 2, 9 mod -2, 9.0 / 2, pow(2, 70)]       ==> [-5, 1, -1, 4.5, 1180591620717411303424]
[round(0.5), round(1.256, 2), round(1250, -2), hex(-26)] ==> [0.0, 1.26, 1200, "-0x1a"]
[not 1 in [2], null < 0, 0 or no, 1 and 2, null?.a.b]   ==> error
[not 1 in [2], null < 0, 0 or no, 1 and 2, null?.a]     ==> [true, true, "no", 2, null]
['\x41\101\w', "\'"]                                    ==> ["AA\\w", "'"]
$.nodes.where($.cpus > 4).name                          ==> ["n1"]
$.nodes.orderBy($.cpus).thenByDescending($.name).name   ==> ["n3", "n2", "n1"]
dict($.nodes.groupBy($.zone, $.cpus, $.sum()))          ==> {"a": 8, "b": 8}
$.nodes.toDict($.name, $.cpus).delete(n2).set(x => 1)   ==> {"n1": 8, "n3": 4, "x": 1}
$.nodes.zone.distinct().zip(sequence(1))                ==> [["a", 1], ["b", 2]]
$.nodes.selectMany([$.name, [$.cpus]]).take(2)          ==> ["n2", [4]]
[[1, [2]], 3].flatten().accumulate($1 + $2)             ==> [1, 3, 6]
{a => {l => [1]}, b => 1}.mergeWith({a => {l => [1, 2]}, b => null}) ==> {"a": {"l": [1, 2]}, "b": null}
let(x => 2, 5) -> def(f, $ * $x) -> [f(4), $]           ==> [8, 5]
[1, 2].unpack(a, b) -> switch($a > $b => 1 / 0, true => $b) ==> 2
[coalesce(null, 0, 1 / 0), 5.switchCase(a, b), selectCase(0, 1)] ==> [0, "b", 1]
'a:b:c'.rightSplit(':', maxSplits => 1)                 ==> ["a:b", "c"]
[' a  b'.split(), héllo.substring(-4, 2), abab.lastIndexOf(a), ' '.isEmpty()] ==> [["a", "b"], "\u00e9l", 2, true]
'{}|{n:>4}|{:05.1f}|{:#x}|{{'.format(true, -2.55, 255, n => ab) ==> "True|  ab|-02.5|0xff|{"
[str(null), [1, true].join('-'), str([a])]              ==> ["null", "1-true", "('a',)"]
regex('(?P<w>[a-z])(\d)').replace(a1b2, '\\2\\g<w>')    ==> "1a2b"
[regex('(?<=a)\d').searchAll(a1b2a3), aXb =~ '(?i)x', regex('\d').replaceBy(a1, str($.start))] ==> [["1", "3"], true, "a1"]
[set(2, 1) + set(3), set(1, 2) - set(1), set(1) < set(1, 2), set(a, b) = set(b, a)] ==> [[1, 2, 3], [2], true, true]
[[a, b, c].delete(1), [a].insert(0, z), [1, 2, 3].slice(2), [a].enumerate(1)] ` +
	`==> [["a", "c"], ["z", "a"], [[1, 2], [3]], [[1, "a"]]]
range(5000000000, 5000000002)                           ==> [5000000000, 5000000001]
generate(1, $ < 9, $ * 2).reverse()                     ==> [8, 4, 2, 1]
(datetime(2024, 2, 28) + timespan(hours => 36)).format('%d %b %H') ==> "29 Feb 12"
(datetime('2024-01-02T00:00:00+01:00') - datetime(2024, 1, 1)).hours ==> 23.0
`

func TestExamples(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(examples)) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " ==> ")
		got, err := evaluate(source, Limits{})
		if (err != nil) != (want == "error") || err == nil && got != want {
			t.Errorf("%s gave %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestErrorsNameTheCauseAndThePlace(t *testing.T) {
	for source, want := range map[string]string{
		"[1, 2":             "expected ], found the end of the expression (at character 6",
		"'open":             "the string has no end",
		"$.nodes.size()":    "unknown function size (at character 9",
		"$.nodes[0].colour": `a map has no key "colour"`,
		"$.nodes.str()":     "str is not a method",
		"first([1])":        "first is a method",
		"a.split(1)":        "split does not take (a string, an integer); it is .split(",
		"1 + a":             "operator + does not take (an integer, a string)",
		"[].first()":        "the collection is empty",
		"let(a => 1)":       "a context cannot be part of the result",
	} {
		if _, err := evaluate(source, Limits{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %s", source, err, want)
		}
	}
}

func TestRunawayExpressionsAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		"sequence()":           "limit of 200 items",
		"sequence().len()":     "runs too long",
		"def(f, f($)) -> f(1)": "deep",
		"range(200).select(range(200).select(range(200).sum()).sum()).sum()": "runs too long",
		"range(99).reduce([$1, $1], 0)":                                      "more than 16 MiB",
		"range(99).reduce($1 + $1, x)":                                       "limit of 10000 bytes",
		"range(99).reduce($1 * $1, 3)":                                       "digits",
		"x * 2000000000":                                                     "limit of 10000 bytes",
		"[1] * 2000000000":                                                   "limit of 200 items",
		"pow(9, 999999999)":                                                  "digits",
		"'{:999999}'.format(1)":                                              "limit of 10000 bytes",
		"(a * 50 + '!').matches('^(a+)+$')":                                  "takes too long",
		strings.Repeat("(", 500) + "1":                                       "nests more than 100 deep",
		"1" + strings.Repeat("+1", 5000):                                     "deep",
	} {
		if _, err := evaluate(source, Limits{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave %v; want %s", source, err, want)
		}
	}
}

func TestLimitsCanBeRaised(t *testing.T) {
	if got, err := evaluate("range(1000).sum() + len(x * 20000)", Limits{Items: 1000, Bytes: 30000}); got != "519500" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestEverySignatureNamesKnownTypes(t *testing.T) {
	known := strings.Fields("fn pair string bool int number map list set collection regex datetime timespan")
	for _, overloads := range library() {
		for _, o := range overloads {
			for _, p := range o.parameters() {
				if kind := strings.TrimSuffix(p.kind, "?"); kind != "" && value.Strings(known).Index(value.String(kind)) < 0 {
					t.Errorf("%s: unknown type %s", o.signature, kind)
				}
			}
		}
	}
}

// FuzzExpression wants every text to give a result or an *Error, and never a panic.
func FuzzExpression(f *testing.F) {
	for line := range strings.Lines(examples) {
		source, _, _ := strings.Cut(line, " ==> ")
		f.Add(strings.TrimSpace(source))
	}
	f.Fuzz(func(t *testing.T, source string) {
		_, err := evaluate(source, Limits{})
		if e, ok := errors.AsType[*Error](err); err != nil && (!ok || e.Offset > len(source)) {
			t.Errorf("%q gave %#v", source, err)
		}
	})
}
