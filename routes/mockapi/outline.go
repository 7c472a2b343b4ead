package mockapi

import (
	"cmp"
	"mcpproxy/config"
	"net/http"
	"slices"
)

// listReply says where a reply has its things.
type listReply struct {
	// field is "" if the reply is the list.
	field string
	ref   string
}

func fieldNamed(shape *config.Shape, words string) *config.Shape {
	if shape == nil {
		return nil
	}
	if i := slices.IndexFunc(shape.Fields, func(f *config.Shape) bool { return isOneOf(f.Name, words) }); i >= 0 {
		return shape.Fields[i]
	}
	return nil
}

func (op *operation) findList() *listReply {
	reply, p := op.Reply, op.path
	switch {
	case reply == nil || fieldNamed(reply, idFields) != nil:
		return nil
	case reply.Type == "array":
		return &listReply{ref: cmp.Or(reply.Items, &config.Shape{}).Ref}
	}
	lists := slices.DeleteFunc(slices.Clone(reply.Fields), func(f *config.Shape) bool {
		return f.Items == nil || f.Items.Type != "object" && f.Items.Type != "" || isOneOf(f.Name, "errors warnings messages links included") && singular(f.Name) != p.noun()
	})
	paged := op.isPaged()
	for _, f := range lists {
		usual := isOneOf(f.Name, "data items results result values value records entries") || singular(f.Name) == p.noun()
		if usual && (paged || !p.isParam() && op.Method == http.MethodGet) {
			return &listReply{f.Name, f.Items.Ref}
		}
	}
	if len(lists) == 1 && op.Method == http.MethodGet && (paged || !p.isParam() && p.paramChild() != nil) {
		return &listReply{lists[0].Name, lists[0].Items.Ref}
	}
	return nil
}

func (op *operation) findWrapper() string {
	if op.Reply == nil || fieldNamed(op.Reply, idFields+" "+nameFields) != nil && fieldNamed(op.Reply, "code") == nil {
		return ""
	}
	if f := fieldNamed(op.Reply, "data result item "+op.path.noun()); f != nil && f.Type == "object" {
		return f.Name
	}
	return ""
}

// thingShape gives the shape of the one thing that the operation replies with, or nil. Op may be nil.
func (op *operation) thingShape() *config.Shape {
	switch {
	case op == nil || op.list != nil || op.Reply == nil || op.Reply.Type != "object":
		return nil
	case op.wrapper != "":
		return fieldNamed(op.Reply, plain(op.wrapper))
	}
	return op.Reply
}

// ref gives the name of the schema of the things that the operation replies with, or "". Op may be nil.
func (op *operation) ref() string {
	if op != nil && op.list != nil {
		return op.list.ref
	}
	return cmp.Or(op.thingShape(), &config.Shape{}).Ref
}

// givesParent reports whether the operation is just below an item, and replies with a thing of its kind. Op may be nil.
func (op *operation) givesParent() bool {
	return op.thingShape() != nil && op.path.parent != nil && op.path.parent.item != nil && op.ref() == op.path.parent.item.kind.name
}

// onlyListField gives the name of a reply's field if that is its only one and a list, and otherwise "".
func (op *operation) onlyListField() string {
	if op.Reply == nil || len(op.Reply.Fields) != 1 || op.Reply.Fields[0].Type != "array" {
		return ""
	}
	return op.Reply.Fields[0].Name
}
