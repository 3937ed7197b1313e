package apps

import (
	"errors"
	"hash/crc32"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Allocated ports lie below those that the kernel hands out.
const firstPort, portCount = 20000, 10000

// allocate gives the same name the same port whenever that is free, since a page's storage belongs to its port.
func allocate(name string, wanted int, taken []int) (int, error) {
	free := func(port int) bool {
		if slices.Contains(taken, port) {
			return false
		}
		listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
		if err == nil {
			listener.Close()
		}
		return err == nil
	}
	if wanted != 0 && free(wanted) {
		return wanted, nil
	}
	start := int(crc32.ChecksumIEEE([]byte(name)) % portCount)
	for i := range portCount {
		if port := firstPort + (start+i)%portCount; free(port) {
			return port, nil
		}
	}
	return 0, errors.New("no port is free; end some of the computer's processes")
}

// addPorts gives cmd the workspace's ports, as variables and in place of ${NAME} in its environment.
func (a *app) addPorts(cmd *exec.Cmd, all []*app) {
	ports := map[string]string{}
	for _, owner := range append(slices.Clone(all), a) {
		for i, wish := range owner.Ports {
			if _, set := a.Environment[wish.Variable]; owner == a || wish.Variable != ownPortVariable && !set {
				ports[wish.Variable] = strconv.Itoa(owner.ports[i])
			}
		}
	}
	var references []string
	for name, port := range ports {
		cmd.Env, references = append(cmd.Env, name+"="+port), append(references, "${"+name+"}", port)
	}
	for name, value := range a.Environment {
		if strings.Contains(string(value), "${") {
			cmd.Env = append(cmd.Env, name+"="+strings.NewReplacer(references...).Replace(string(value)))
		}
	}
}
