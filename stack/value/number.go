package value

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// MaxDigits bounds a whole number, since arithmetic on one takes time that grows faster than it.
const MaxDigits = 4300

// FromBig gives the smallest type that holds n.
func FromBig(n *big.Int) Value {
	if n.IsInt64() {
		return Int(n.Int64())
	}
	return BigInt{n}
}

// Big gives a whole number or a boolean as a big.Int, which the caller must not change, or nil.
func Big(v Value) *big.Int {
	switch v := v.(type) {
	case Bool:
		if v {
			return big.NewInt(1)
		}
		return big.NewInt(0)
	case Int:
		return big.NewInt(int64(v))
	case BigInt:
		return v.Int
	}
	return nil
}

// IsInteger is true of whole numbers, and not of booleans.
func IsInteger(v Value) bool {
	switch v.(type) {
	case Int, BigInt:
		return true
	}
	return false
}

// IsNumber is true of whole numbers and floats, and not of booleans.
func IsNumber(v Value) bool {
	_, isFloat := v.(Float)
	return isFloat || IsInteger(v)
}

// AsFloat converts a number or a boolean.
func AsFloat(v Value) (float64, bool) {
	if f, ok := v.(Float); ok {
		return float64(f), true
	}
	if n := Big(v); n != nil {
		f, _ := n.Float64()
		return f, true
	}
	return 0, false
}

// Truncate drops the fraction of f. It gives null for an infinity or NaN.
func Truncate(f float64) Value {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return nil
	}
	n, _ := big.NewFloat(f).Int(nil)
	return FromBig(n)
}

// CompareNumbers orders two numbers or booleans. It fails for other values and for NaN.
func CompareNumbers(a, b Value) (int, bool) {
	if x, y := Big(a), Big(b); x != nil && y != nil {
		return x.Cmp(y), true
	}
	x, okX := AsFloat(a)
	y, okY := AsFloat(b)
	return cmp.Compare(x, y), okX && okY && !math.IsNaN(x) && !math.IsNaN(y)
}

// numeral removes the space around a number, and the underscores that stand between its digits.
func numeral(text string) string {
	text = strings.TrimSpace(text)
	digit := func(i int) bool { return i >= 0 && i < len(text) && text[i] >= '0' && text[i] <= '9' }
	for i := range len(text) {
		if text[i] == '_' && (!digit(i-1) || !digit(i+1)) {
			return ""
		}
	}
	return strings.ReplaceAll(text, "_", "")
}

func parseInteger(digits string, base int) (Value, bool) {
	if n, err := strconv.ParseInt(digits, base, 64); err == nil {
		return Int(n), true
	}
	if len(digits) > MaxDigits {
		return nil, false
	}
	n, ok := new(big.Int).SetString(digits, base)
	if !ok {
		return nil, false
	}
	return FromBig(n), true
}

// ParseFloat reads a decimal number.
func ParseFloat(text string) (Float, bool) {
	f, err := strconv.ParseFloat(numeral(text), 64)
	return Float(f), (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.ContainsAny(text, "xX")
}

// ToInteger converts a boolean, a number (dropping its fraction) or the text of a whole number.
func ToInteger(v Value) (Value, bool) {
	switch v := v.(type) {
	case String:
		return parseInteger(numeral(string(v)), 10)
	case Float:
		n := Truncate(float64(v))
		return n, n != nil
	}
	if n := Big(v); n != nil {
		return FromBig(n), true
	}
	return nil, false
}

// ToInt is ToInteger for an index or a count. A huge number is reduced to one that is still beyond the length of any list.
func ToInt(v Value) (int, bool) {
	n, ok := ToInteger(v)
	f, _ := AsFloat(n)
	return int(max(min(f, math.MaxInt32), math.MinInt32)), ok
}

// ToNumber keeps a number or a boolean, and reads text as a whole number or else as a float.
func ToNumber(v Value) (Value, bool) {
	text, isText := v.(String)
	if !isText {
		_, ok := AsFloat(v)
		return v, ok
	}
	if n, ok := ToInteger(text); ok {
		return n, true
	}
	return ParseFloat(string(text))
}

// String gives the shortest text that reads back as f, always with a point or an exponent.
func (f Float) String() string {
	x := float64(f)
	switch size := math.Abs(x); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(x, 'g', -1, 64), "+"))
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(x, 'e', -1, 64)
	case x == math.Trunc(x):
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}
