package protocol

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"unicode/utf8"
)

func TestNumbersKeepTheirDigits(t *testing.T) {
	for text, want := range map[string]any{
		"0": 0, "-7": -7, "1.5": 1.5, "1e+21": 1e21, "-0": Number("-0"), "1.0": Number("1.0"), "1.10": Number("1.10"),
		"1e3": Number("1e3"), "1e999999999": Number("1e999999999"), "9223372036854775808": Number("9223372036854775808"),
	} {
		v, err := Decode([]byte(text))
		if raw, _ := Marshal(v); err != nil || v != want || string(raw) != text {
			t.Errorf("%s: read as %#v, written as %s, %v", text, v, raw, err)
		}
	}
}

func TestAppend(t *testing.T) {
	order := &Order{Keys: []string{"z", "absent", "list"}, Children: []*Order{nil, nil, {Children: []*Order{{Keys: []string{"y"}}}}}}
	got, err := Append(nil, map[string]any{"b": []byte("hi"), "a": Raw("1.10"), "z": "\xff", "list": []any{map[string]any{"x": nil, "y": true}}}, order)
	if want := `{"z":"` + "\uFFFD" + `","list":[{"y":true,"x":null}],"a":1.10,"b":"aGk="}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	for _, v := range []any{math.NaN(), []any{math.Inf(1)}, map[string]any{"a": struct{}{}}} {
		if raw, err := Marshal(v); err == nil {
			t.Errorf("%v was written as %s", v, raw)
		}
	}
}

func randomValue(r *rand.Rand, depth int) any {
	text := func() string { return string([]rune{rune(r.IntN(128)), rune(r.IntN(0xD000)), '{'}[:r.IntN(4)]) }
	switch kind := r.IntN(4); {
	case kind == 0 && depth > 0:
		return []any{randomValue(r, depth-1), randomValue(r, depth-1)}[:r.IntN(3)]
	case kind == 1 && depth > 0:
		return map[string]any{text(): randomValue(r, depth-1), text(): randomValue(r, depth-1)}
	}
	return []any{nil, true, text(), r.Int(), -r.IntN(9), r.NormFloat64(), Number("2.50")}[r.IntN(7)]
}

func TestValuesSurviveTheRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		v := map[string]any{"v": randomValue(r, 4)}
		raw, _ := Marshal(v)
		object, err := ParseObject(raw)
		if back, _ := object.Map(); err != nil || !reflect.DeepEqual(back, v) || !bytes.Equal(object.Raw(), raw) {
			t.Fatalf("%#v came back as %#v, %v", v, back, err)
		}
	}
}

func TestObjectEditsLeaveTheirReceiver(t *testing.T) {
	const text = `{"a":1,"b":"x","c":[true, 2]}`
	o, _ := ParseObject([]byte(text))
	for want, edited := range map[string]Object{
		`{"a":2,"b":"x","c":[true, 2]}`: o.With("a", Int(2)).With("d", nil).WithText("e", ""),
		`{"a":1,"c":[true, 2]}`:         o.Without("b"),
		`{"a":1,"b":"x","d":"y"}`:       o.Without("c").WithText("d", "y"),
		text:                            o,
	} {
		if got := string(edited.Raw()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if o.Text("b") != "x" || o.Text("a") != "" || o.Object("c") != nil || string(List(o.List("c"))) != "[true,2]" {
		t.Errorf("misread %s", text)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"a":[1,2.50,"\u00e9"],"a":null}`, `[1,]`, `{"a"}`, `[}`, `1 2`, ``, `"\ud800"`, ` [] `, `{"a":}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Decode(data)
		if (err == nil) != json.Valid(data) {
			t.Fatalf("encoding/json disagrees with %v", err)
		}
		_, isObject := v.(map[string]any)
		_, isList := v.([]any)
		_, objectErr := ParseObject(data)
		_, listErr := ParseList(data)
		if len(data) > 0 && ((objectErr == nil) != (isObject && err == nil) || (listErr == nil) != (isList && err == nil)) {
			t.Fatalf("Decode: %v, ParseObject: %v, ParseList: %v", err, objectErr, listErr)
		}
		raw, _ := Marshal(v)
		if back, _ := Decode(raw); err == nil && (!utf8.Valid(raw) || !reflect.DeepEqual(back, v)) {
			t.Fatalf("%#v came back as %#v", v, back)
		}
	})
}
