// Package differential runs the same command lines with Debian's Pacemaker tools
// and with Systole, on copies of one CIB file. They must give the same exit code,
// the same CIB and the same output.
//
// Each testdata/*.txt holds one shell command a line. It runs in a folder that has
// the XML files of testdata, with CIB_file naming its own copy, cib.xml, of one.
//
//	# text       a comment
//	@ FILE       the CIB for the lines below
//	COMMAND      the output must be the same, byte for byte
//	x COMMAND    the output must be the same XML, whatever the order of attributes
//	~ COMMAND    the output is for people, and is not compared
//
// Error messages are not compared. Nor is what says when, by whom and how often
// a document was written.
package differential
