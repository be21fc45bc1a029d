package yaql

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"

	"systole/stack/value"
)

type bigOperation func(result, x, y *big.Int) *big.Int

func numberLibrary() []builtin {
	bitwise := func(name string, op bigOperation) builtin {
		return builtin{name + "(left int, right int)", func(c *call) value.Value {
			return value.FromBig(op(new(big.Int), c.big(0), c.big(1)))
		}}
	}
	negate := func(c *call) value.Value { return c.apply("operator *", c.arg(0), value.Int(-1)) }
	return []builtin{
		arithmetic("+", (*big.Int).Add, func(x, y float64) float64 { return x + y }),
		arithmetic("-", (*big.Int).Sub, func(x, y float64) float64 { return x - y }),
		arithmetic("*", (*big.Int).Mul, func(x, y float64) float64 { return x * y }),
		arithmetic("/", floorDivide, func(x, y float64) float64 { return x / y }),
		arithmetic("mod", floorModulo, func(x, y float64) float64 {
			r := math.Mod(x, y)
			if r != 0 && (r < 0) != (y < 0) {
				r += y
			}
			return r
		}),
		bitwise("bitwiseAnd", (*big.Int).And), bitwise("bitwiseOr", (*big.Int).Or), bitwise("bitwiseXor", (*big.Int).Xor),
		{"bitwiseNot(arg int)", func(c *call) value.Value { return value.FromBig(new(big.Int).Not(c.big(0))) }},
		{"shiftBitsLeft(value int, bitsNumber int)", func(c *call) value.Value {
			c.roomForBits(c.count(1))
			return value.FromBig(new(big.Int).Lsh(c.big(0), uint(c.count(1))))
		}},
		{"shiftBitsRight(value int, bitsNumber int)", func(c *call) value.Value {
			return value.FromBig(new(big.Int).Rsh(c.big(0), uint(c.count(1))))
		}},
		{"operator -(operand number)", negate},
		{"operator +(operand number)", func(c *call) value.Value { return c.arg(0) }},
		{"abs(op number)", func(c *call) value.Value {
			if c.float(0) < 0 {
				return negate(c)
			}
			return c.arg(0)
		}},
		{"sign(num number)", func(c *call) value.Value {
			order, _ := value.CompareNumbers(c.arg(0), value.Int(0))
			return value.Int(order)
		}},
		{"int(value)", func(c *call) value.Value {
			if c.arg(0) == nil {
				return value.Int(0)
			}
			n, ok := value.ToInteger(c.arg(0))
			if !ok {
				c.fail("int: %s does not hold a whole number", c.arg(0).Kind())
			}
			return n
		}},
		{"float(value)", func(c *call) value.Value {
			n, ok := value.ToNumber(c.arg(0))
			if !ok && c.arg(0) != nil {
				c.fail("float: %s does not hold a number", c.arg(0).Kind())
			}
			f, _ := value.AsFloat(n)
			return value.Float(f)
		}},
		{"hex(num int)", func(c *call) value.Value { return value.String(fmt.Sprintf("%#x", c.big(0))) }},
		{"max(a, b)", func(c *call) value.Value { return c.extreme(1, c.arg(0), c.arg(1)) }},
		{"min(a, b)", func(c *call) value.Value { return c.extreme(-1, c.arg(0), c.arg(1)) }},
		{"pow(a number, b number, c? int?)", power},
		{"round(number number, ndigits? int)", round},
		{"random()", func(*call) value.Value { return value.Float(rand.Float64()) }},
		{"random(from int, to int)", func(c *call) value.Value {
			from, to := c.exact(0, 0), c.exact(1, 0)
			if to < from {
				c.fail("random: the range is empty")
			}
			return value.Int(from + rand.IntN(to-from+1))
		}},
	}
}

func (c *call) big(i int) *big.Int { return value.Big(c.arg(i)) }

func (c *call) float(i int) float64 {
	f, _ := value.AsFloat(c.arg(i))
	return f
}

// exact is like integer, but does not reduce a huge number. It is for a number that ends up in the result.
func (c *call) exact(i, fallback int) int {
	const mostBits = 53
	if !c.has(i) {
		return fallback
	}
	if c.big(i).BitLen() > mostBits {
		c.fail("the number has more than %d bits", mostBits)
	}
	return int(c.big(i).Int64())
}

// count gives an argument that cannot be negative.
func (c *call) count(i int) int {
	n := c.integer(i, 0)
	if n < 0 {
		c.fail("a count cannot be negative")
	}
	return n
}

// extreme gives the greater value for direction 1, and the lesser for -1.
func (m *machine) extreme(direction int, a, b value.Value) value.Value {
	if order, _ := m.compare(b, a); order*direction > 0 {
		return b
	}
	return a
}

func arithmetic(operator string, whole bigOperation, fractional func(x, y float64) float64) builtin {
	return builtin{"operator " + operator + "(left number, right number)", func(c *call) value.Value {
		if (operator == "/" || operator == "mod") && !c.flag(1) {
			c.fail("division by zero")
		}
		if x, y := c.big(0), c.big(1); x != nil && y != nil {
			return value.FromBig(whole(new(big.Int), x, y))
		}
		return value.Float(fractional(c.float(0), c.float(1)))
	}}
}

// floorModulo gives a remainder with the sign of y.
func floorModulo(result, x, y *big.Int) *big.Int {
	result.Mod(x, y)
	if y.Sign() < 0 && result.Sign() != 0 {
		result.Add(result, y)
	}
	return result
}

func floorDivide(result, x, y *big.Int) *big.Int {
	return result.Quo(result.Sub(x, floorModulo(new(big.Int), x, y)), y)
}

func power(c *call) value.Value {
	base, exponent, modulus := c.big(0), c.big(1), c.big(2)
	whole := base != nil && exponent != nil && exponent.Sign() >= 0
	switch {
	case modulus != nil && (!whole || modulus.Sign() == 0):
		c.fail("pow: a modulus needs whole numbers, and cannot be zero")
	case modulus != nil:
		c.spend(exponent.BitLen() * (1 + modulus.BitLen()/16))
		return value.FromBig(floorModulo(new(big.Int), new(big.Int).Exp(base, exponent, new(big.Int).Abs(modulus)), modulus))
	case whole:
		c.roomForBits((base.BitLen() - 1) * c.count(1))
		return value.FromBig(new(big.Int).Exp(base, exponent, nil))
	}
	f := math.Pow(c.float(0), c.float(1))
	if math.IsNaN(f) || math.IsInf(f, 0) {
		c.fail("pow: the result is no number")
	}
	return value.Float(f)
}

// round rounds a half to the even neighbour, and keeps the type of the number.
func round(c *call) value.Value {
	const mostDigits = 308
	digits := max(min(c.integer(1, 0), mostDigits), -mostDigits)
	whole := value.IsInteger(c.arg(0))
	if digits >= 0 && whole {
		return c.arg(0)
	}
	if digits >= 0 {
		f, _ := value.ParseFloat(strconv.FormatFloat(c.float(0), 'f', digits, 64))
		return f
	}
	unit := math.Pow10(-digits)
	f := math.RoundToEven(c.float(0)/unit) * unit
	if whole {
		return value.Truncate(f)
	}
	return value.Float(f)
}
