package codec

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"
)

type message struct {
	Text    string
	Numbers []int64
	Ratio   float64
	Bytes   []byte
	At      time.Time
	Names   map[string]string
	Inner   []message
}

func sample() message {
	return message{
		Text:    strings.Repeat("x", 70000),
		Numbers: append(make([]int64, 20), -1, -200, 200, 1<<15, -1<<20, 1<<40),
		Ratio:   0.5,
		Bytes:   []byte("bytes"),
		At:      time.Unix(1700000000, 5),
		Names:   map[string]string{"a": strings.Repeat("y", 40)},
		Inner:   []message{{Text: "inner", At: time.Unix(1<<35, 1)}},
	}
}

func TestFramesRoundTrip(t *testing.T) {
	var stream bytes.Buffer
	for range 2 {
		if err := Write(&stream, sample()); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 {
		if got, err := Read[message](&stream); err != nil || !reflect.DeepEqual(got, sample()) {
			t.Fatalf("got %.200v, %v", got, err)
		}
	}
}

func TestHostileMessagesAreRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"huge array": []byte("\x81\xa5Inner\xdd\xff\xff\xff\xff"),
		"deep":       append([]byte("\x81\xa1?"), append(bytes.Repeat([]byte{0x91}, 1<<20), 0)...),
		"empty":      nil,
	} {
		if _, err := Unmarshal[message](data); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if _, err := Read[message](strings.NewReader("GET / HTTP/1.1\r\n")); err == nil {
		t.Error("garbage was accepted")
	}
}

func FuzzUnmarshal(f *testing.F) {
	seed, _ := Marshal(message{Text: "a", Numbers: []int64{1}, At: time.Unix(1, 1), Inner: []message{{Ratio: 1}}})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if value, err := Unmarshal[message](data); err == nil {
			if _, err := Marshal(value); err != nil {
				t.Fatal(err)
			}
		}
	})
}
