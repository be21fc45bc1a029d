package cib

import "testing"

func TestWhichPathsStayInTheConfiguration(t *testing.T) {
	for expression, want := range map[string]bool{
		`//primitive[@id='a/b']`:                               true,
		`//clone//primitive[@class="ocf" and @type!='x']`:      true,
		`/cib/configuration/nodes/node[@uname='n1']//nvpair`:   true,
		`/cib/configuration//nvpair`:                           true,
		`/cib`:                                                 false,
		`//cib[@have-quorum='1']/configuration`:                false,
		`//nvpair[@name='standby']`:                            false,
		`//node_state`:                                         false,
		`//primitive | //lrm_resource`:                         false,
		`//primitive[@id=//lrm_resource/@id]`:                  false,
		`//primitive/../../../status`:                          false,
		`//primitive/ancestor::cib`:                            false,
		`/cib/configuration/following-sibling::status/tickets`: false,
		`//*[@id='a']`:                                         false,
	} {
		if got := StaysInConfiguration(expression); got != want {
			t.Errorf("%s: got %t", expression, got)
		}
	}
}
