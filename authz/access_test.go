package authz

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

// The homeserver is a fake, since a real one would have to federate to have a member from another server.
func TestARoomGrantsOnlyToUsersOfOurServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"joined": {"@agent:example.org": {}, "@a:example.org": {}, "@a:other.example": {}}}`)
	}))
	defer server.Close()
	matrix, _ := NewMatrix(server.URL, "example.org", "token")
	for _, access := range []Access{{RoomMembers: true}, {MembersOf: []string{"!room"}}} {
		access.Matrix, access.AgentID = matrix, "@agent:example.org"
		for user, want := range map[string]error{"@a:example.org": nil, "@b:example.org": ErrDenied, "@a:other.example": ErrDenied} {
			if err := access.Check(t.Context(), user, "!room", false); !errors.Is(err, want) {
				t.Errorf("%s under %+v: %v", user, access, err)
			}
		}
	}
}
