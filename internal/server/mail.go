package server

import (
	"context"

	"github.com/go-json-experiment/json"
)

// envelope is a message for one replica: an answer to its question, or a letter of a handover.
type envelope struct {
	Answer *answer `json:"answer,omitzero"`

	Call string `json:"call,omitzero"`
	From string `json:"from,omitzero"`
	// Opens marks the first letter of a handover.
	Opens bool `json:"opens,omitzero"`
	// Letter is sealed, since it may hold the caller's headers and credential.
	Letter []byte `json:"letter,omitzero"`
}

func replicaTopic(id string) string { return "replica:" + id }

func (s *Server) mail(ctx context.Context, replica string, e envelope) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return s.Store.Publish(ctx, replicaTopic(replica), data)
}

func (s *Server) receiveMail(data []byte) {
	var e envelope
	switch {
	case json.Unmarshal(data, &e) != nil:
	case e.Answer != nil:
		s.questions.deliver(e.Answer)
	default:
		s.receiveLetter(e)
	}
}
