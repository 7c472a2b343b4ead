package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// A result is a JSON-RPC result, by member.
type result map[string]json.RawMessage

// A check judges the results of one call: one for each page.
type check func(pages []result) error

// verify decodes all the messages that a call got, and judges them.
func (w workload) verify(messages []byte, id string) error {
	var pages []result
	var progress []string
	for in := json.NewDecoder(bytes.NewReader(messages)); in.More(); {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ ProgressToken, Message string }
			Result result
		}
		switch err := in.Decode(&m); {
		case err != nil:
			return err
		case m.Method == "notifications/progress" && m.Params.ProgressToken == id && pages == nil:
			progress = append(progress, m.Params.Message)
		case string(m.ID) == id && m.Result != nil && string(m.Result["isError"]) != "true":
			pages = append(pages, m.Result)
		default:
			return errors.New("an error, or a message that is not for this call")
		}
	}
	if len(pages) == 0 {
		return errors.New("no result")
	}
	if !slices.Equal(progress, w.progress) {
		return fmt.Errorf("progress was %q, want %q", progress, w.progress)
	}
	return w.want(pages)
}

// member wants a result with this member.
func member(name string, want any) check {
	return func(pages []result) error { return sameJSON(name, pages[0][name], want) }
}

// text wants a tool result with this text.
func text(want []byte) check {
	return member("content", []map[string]string{{"type": "text", "text": string(want)}})
}

// structured wants a tool result with this structured content, and the same as text.
func structured(want any) check {
	return func(pages []result) error {
		var content []struct{ Text string }
		if err := json.Unmarshal(pages[0]["content"], &content); err != nil || len(content) != 1 {
			return errors.New("content is not one text")
		}
		return errors.Join(sameJSON("the text", []byte(content[0].Text), want), member("structuredContent", want)(pages))
	}
}

// mentions wants a tool result whose structured content has this JSON text in it.
func mentions(want string) check {
	return func(pages []result) error {
		if !bytes.Contains(pages[0]["structuredContent"], []byte(want)) {
			return fmt.Errorf("the result lacks %s", want)
		}
		return nil
	}
}

// tools wants a list of these tools, each with a description and a schema.
func tools(want []string) check {
	return func(pages []result) error {
		var names []string
		for _, page := range pages {
			var list []struct {
				Name, Description string
				InputSchema       struct{ Properties result }
			}
			if err := json.Unmarshal(page["tools"], &list); err != nil {
				return err
			}
			for _, tool := range list {
				if tool.Description == "" || len(tool.InputSchema.Properties) == 0 {
					return fmt.Errorf("tool %q lacks its description or schema", tool.Name)
				}
				names = append(names, tool.Name)
			}
		}
		if !slices.Equal(names, want) {
			return fmt.Errorf("the %d tools listed are not the %d wanted", len(names), len(want))
		}
		return nil
	}
}

func sameJSON(what string, got []byte, want any) error {
	var a, b any
	if json.Unmarshal(got, &a) != nil || json.Unmarshal(encode(want), &b) != nil || !reflect.DeepEqual(a, b) {
		return fmt.Errorf("%s is not %.200s", what, encode(want))
	}
	return nil
}

// encode gives the JSON of one of the benchmark's own values.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
