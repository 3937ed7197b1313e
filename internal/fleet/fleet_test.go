package fleet

import "testing"

// A computer's storage is found by its name, so a new formula would lose every existing computer's files.
func TestAComputersNameNeverChanges(t *testing.T) {
	if got := Identify("default", "@a:example.org", "researcher").Name; got != "computer-3d99b57415c6803b499d47c6c2351c35" {
		t.Fatal(got)
	}
}

func TestPartsCannotRunTogether(t *testing.T) {
	if Identify("a", "b:c", "d").Name == Identify("a", "b:", "cd").Name || Identify("a", "b:1,1:c", "").Name == Identify("a", "b:1", "c").Name {
		t.Fatal("two computers share a name")
	}
}
