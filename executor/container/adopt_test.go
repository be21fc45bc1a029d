package container

import "testing"

func TestAGuestIsNotTakenOverWhereItsFilesWouldBeItsHosts(t *testing.T) {
	for options, refused := range map[string]bool{
		"-v /run:/run":                              true,
		"-v /run:/var/run/:rw":                      true,
		"-v /var/lib:/var/lib":                      true,
		"-v /etc/systole:/etc/systole":              true,
		"--mount type=bind,source=/usr,target=/usr": true,
		"--read-only":                               true,
		"-v /run/openvswitch:/run/openvswitch":      false,
		"-v /srv:/var/lib/sys":                      false,
		"-v /key:/etc/pacemaker/authkey":            false,
		"--mount type=tmpfs,target=/run":            false,
	} {
		if err := CheckAdoption(options); (err != nil) != refused {
			t.Errorf("with %s: %v", options, err)
		}
	}
}
