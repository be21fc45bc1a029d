package yaql

import "systole/stack/value"

type nodeKind uint8

const (
	literalNode  nodeKind = iota
	keywordNode           // a bare word: a string, or the name of an argument
	variableNode          // $name
	functionNode          // name(args), and most operators
	methodNode            // args[0].name(args[1:])
	propertyNode          // args[0].name
	pairNode              // args[0] => args[1]
	andNode
	orNode
	bindNode // args[0] -> args[1]
)

type node struct {
	kind     nodeKind
	nullSafe bool // ?. in place of .
	name     string
	literal  value.Value
	args     []*node // nil for an argument that was skipped, as in f(1,,3)
	offset   int
}

// Precedences, from the loosest.
const (
	bindLevel = iota + 1
	orLevel
	andLevel
	notLevel
	compareLevel
	sumLevel
	productLevel
	matchLevel
	signLevel
)

func precedence(operator symbol) int {
	switch operator {
	case "->":
		return bindLevel
	case "or":
		return orLevel
	case "and":
		return andLevel
	case "=", "!=", "<", ">", "<=", ">=", "in":
		return compareLevel
	case "+", "-":
		return sumLevel
	case "*", "/", "mod":
		return productLevel
	case "=~", "!~":
		return matchLevel
	}
	return 0
}

type parser struct {
	lexer
	ahead token
	depth int
}

func (p *parser) advance() token {
	t := p.ahead
	p.ahead = p.next()
	return t
}

func (p *parser) accept(s symbol) bool {
	found := p.ahead.symbol == s
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(s symbol) {
	if !p.accept(s) {
		panic(syntaxError(p.ahead.offset, "expected %s, found %s", s, p.ahead.symbol))
	}
}

// expression reads operators that bind more tightly than level.
func (p *parser) expression(level int) *node {
	p.depth++
	if p.depth > value.MaxDepth {
		panic(syntaxError(p.ahead.offset, "the expression nests more than %d deep", value.MaxDepth))
	}
	left := p.operand()
	for precedence(p.ahead.symbol) > level {
		t := p.advance()
		n := &node{kind: functionNode, name: "operator " + string(t.symbol), offset: t.offset}
		right := precedence(t.symbol)
		switch t.symbol {
		case "and":
			n.kind = andNode
		case "or":
			n.kind = orNode
		case "->":
			n.kind, right = bindNode, 0
		}
		n.args = []*node{left, p.expression(right)}
		left = n
	}
	p.depth--
	return left
}

func (p *parser) operand() *node {
	t := p.advance()
	n := &node{kind: functionNode, name: t.name, literal: t.literal, offset: t.offset}
	switch t.symbol {
	case "not":
		n.name, n.args = "operator not", []*node{p.expression(notLevel)}
		return n
	case "+", "-":
		n.name, n.args = "operator "+string(t.symbol), []*node{p.expression(signLevel)}
		return n
	case literalToken:
		n.kind = literalNode
	case keywordToken:
		n.kind = keywordNode
	case dollarToken:
		n.kind = variableNode
	case callToken:
		n.args = p.arguments(")")
	case "[":
		n.name, n.args = listLiteral, p.arguments("]")
	case "{":
		n.name, n.args = mapLiteral, p.arguments("}")
	case "(":
		n = p.expression(0)
		p.expect(")")
	default:
		panic(syntaxError(t.offset, "expected a value, found %s", t.symbol))
	}
	return p.suffixes(n)
}

// The names under which the library holds what has a syntax of its own.
const (
	listLiteral = "[...]"
	mapLiteral  = "{...}"
	indexer     = "operator []"
)

func (p *parser) suffixes(receiver *node) *node {
	for p.ahead.symbol == "[" || p.ahead.symbol == "." || p.ahead.symbol == "?." {
		t := p.advance()
		n := &node{nullSafe: t.symbol == "?.", args: []*node{receiver}, name: p.ahead.name, offset: p.ahead.offset}
		switch {
		case t.symbol == "[":
			n.kind, n.name, n.args = functionNode, indexer, append(n.args, p.arguments("]")...)
		case p.accept(callToken):
			n.kind, n.args = methodNode, append(n.args, p.arguments(")")...)
		default:
			n.kind = propertyNode
			p.expect(keywordToken)
		}
		receiver = n
	}
	return receiver
}

func (p *parser) arguments(closing symbol) []*node {
	var args []*node
	for more := !p.accept(closing); more; {
		if p.accept(",") {
			args = append(args, nil)
			continue
		}
		arg := p.expression(0)
		if p.accept("=>") {
			arg = &node{kind: pairNode, args: []*node{arg, p.expression(0)}, offset: arg.offset}
		}
		args = append(args, arg)
		more = p.accept(",")
		if !more {
			p.expect(closing)
		}
	}
	return args
}
