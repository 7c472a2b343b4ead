package server

import (
	"crypto/rand"
	"testing"
	"time"

	"mcpproxy/config"
	"mcpproxy/internal/protocol"
	"mcpproxy/internal/store"
)

func TestTheDefaultNumberOfSessionsFitsTheDefaultMemory(t *testing.T) {
	memory := store.NewMemory(time.Now)
	defer func() { _ = memory.Close() }()
	limits := config.Limits{Memory: 1 << 30, Sessions: 100_000}
	space := memory.Space("sessions", sessionBounds(&limits))
	ordinary := session{revision: protocol.LatestLegacy, logLevel: defaultLogLevel, client: protocol.Client{
		Info:         protocol.Raw(`{"name":"a-desktop-client","version":"1.104.2"}`),
		Capabilities: protocol.Raw(`{"roots":{"listChanged":true},"sampling":{},"elicitation":{"form":{},"url":{}}}`),
	}}
	for n := range limits.Sessions {
		ordinary.id = rand.Text()
		if err := space.Set(t.Context(), ordinary.key(), ordinary.encode(), time.Hour); err != nil {
			t.Fatalf("session %d: %v", n, err)
		}
	}
}
