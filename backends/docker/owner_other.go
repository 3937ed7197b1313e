//go:build !unix

package docker

func ownerOf(string) (owner account, known bool) { return account{}, false }
