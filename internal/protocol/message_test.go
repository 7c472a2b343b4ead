package protocol

import (
	"bytes"
	"encoding/json"
	"testing"
)

const version = `{"jsonrpc":"2.0",`

var goodMessages = []string{
	version + `"id":1,"method":"a/b","params":{"n":1.10,"_meta":{"k":"v"}}}`,
	version + `"id":12345678901234567890123,"method":"ping"}`,
	version + `"method":"a/b"}`,
	version + `"id":"\u0061","result":{}}`,
	version + `"id":1,"error":{"code":-1,"message":"m","data":[1]}}`,
}

func TestMessagesAreWrittenAsRead(t *testing.T) {
	for _, text := range goodMessages {
		var m Message
		if problem := ParseMessage(&m, []byte(text), 8); problem != nil || string(m.Bytes()) != text || m.Params.Get("_meta") != nil {
			t.Errorf("%s became %s, %v", text, m.Bytes(), problem)
		}
	}
}

func TestBadMessages(t *testing.T) {
	for _, c := range []struct {
		text string
		code int
		id   string
	}{
		{``, CodeParse, ``},
		{`nonsense`, CodeParse, ``},
		{`[]`, CodeInvalidRequest, ``},
		{version + `"id":12`, CodeParse, ``},
		{version + `"id":12,"method":`, CodeParse, `12`},
		{version + `"id":1,"method":"a"} x`, CodeParse, `1`},
		{version + `"id":1,"method":"\ud800"}`, CodeParse, `1`},
		{`{"id":1,"method":"a"}`, CodeInvalidRequest, `1`},
		{version + `"id":null,"method":"a"}`, CodeInvalidRequest, ``},
		{version + `"id":1.5,"method":"a"}`, CodeInvalidRequest, ``},
		{version + `"id":1e-1,"method":"a"}`, CodeInvalidRequest, ``},
		{version + `"id":1,"method":""}`, CodeInvalidRequest, `1`},
		{version + `"id":1}`, CodeInvalidRequest, `1`},
		{version + `"id":1,"method":"a","Params":{}}`, CodeInvalidRequest, `1`},
		{version + `"id":1,"method":"a","Params":{},"x":1}`, CodeInvalidRequest, `1`},
		{version + `"id":1,"method":"a","params":{"a":{"k":1,"k":2}}}`, CodeInvalidRequest, `1`},
		{version + `"id":1,"method":"a","params":{"a":[[[]]]}}`, CodeInvalidRequest, `1`},
		{version + `"id":1,"method":"a","params":[]}`, CodeInvalidParams, `1`},
		{version + `"id":1,"method":"a","params":{"_meta":1}}`, CodeInvalidParams, `1`},
		{version + `"id":1,"error":{"code":"x"}}`, CodeInvalidRequest, `1`},
	} {
		var m Message
		if problem := ParseMessage(&m, []byte(c.text), 4); problem == nil || problem.Code != c.code || string(m.ID) != c.id {
			t.Errorf("%s: got %v with id %s, want code %d with id %s", c.text, problem, m.ID, c.code, c.id)
		}
	}
}

func TestUpstreamsMayRepeatKeys(t *testing.T) {
	var m Message
	if err := ParseUpstreamMessage(&m, []byte(version+`"id":1,"result":{"a":1,"a":"\ud800"}}`)); err != nil || !m.IsResponse() {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestIDKey(t *testing.T) {
	if IDKey(Raw(`1`)) == IDKey(Raw(`"1"`)) || IDKey(Raw(`"a"`)) != IDKey(Raw(`"\u0061"`)) {
		t.Error("ids must compare by type and value")
	}
}

func FuzzParseMessage(f *testing.F) {
	for _, text := range append(goodMessages, version+"\"method\":\"a\",\"params\":{\"a\":[\r\n1]}}") {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var m, again Message
		if ParseMessage(&m, data, 64) != nil {
			if m.ID != nil && !json.Valid(m.ID) {
				t.Fatalf("the id %q can't be sent back", m.ID)
			}
			return
		}
		var fields map[string]json.RawMessage
		var method string
		err := json.Unmarshal(data, &fields)
		_ = json.Unmarshal(fields["method"], &method)
		if err != nil || method != m.Method || m.ID != nil && !bytes.Equal(fields["id"], m.ID) {
			t.Fatalf("read as %s, but encoding/json gives %s, %v", m.Bytes(), fields, err)
		}
		line := m.Bytes()
		if problem := ParseMessage(&again, line, 64); problem != nil || bytes.ContainsAny(line, "\r\n") || !bytes.Equal(again.Bytes(), line) {
			t.Fatalf("written as %q: %v", line, problem)
		}
	})
}
