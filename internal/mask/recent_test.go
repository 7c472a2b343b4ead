package mask

import (
	"fmt"
	"strings"
	"testing"
)

func TestUsedSecretsAreMaskedAndBounded(t *testing.T) {
	var m Masker
	m.Use("idle-token", "busy/token")
	if got := m.Text("idle-tokenidle-token, busy%2Ftoken."); got != "******, ***." {
		t.Errorf("got %q", got)
	}
	for i := range 600 {
		m.Use(fmt.Sprint(strings.Repeat("x", 16<<10), i), "busy/token")
	}
	if got := m.Text("idle-token busy/token"); got != "idle-token ***" {
		t.Errorf("got %q", got)
	}
}
