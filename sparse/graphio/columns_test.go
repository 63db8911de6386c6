package graphio_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/sparse/graphio"
)

// under returns a file with a header, whose first column counts from 0 and whose others count from 10, 20 and so on.
func under(headings string) string {
	n := strings.Count(headings, ",") + 1
	first, second := strings.Fields("0 10 20 30 40 50 60"), strings.Fields("1 11 21 31 41 51 61")
	return headings + "\n" + strings.Join(first[:n], ",") + "\n" + strings.Join(second[:n], ",") + "\n"
}

func TestHeadingsThatSettleTheColumns(t *testing.T) {
	for want, headers := range map[string][]string{
		"0>10": {
			"a,b", "id,friend", "id,parent_id", "head,tail", "parent,child", "employee,manager", "user,following", "tf,target", "b,a",
		},
		"0>10:20": {
			"a,b,c", "x,y,z", "u,v,w", "V1,V2,V3", "col0,col1,col2", "user,item,plays", "user_id,item_id,plays", "id,neighbor,distance",
			"row,col,data", "order_id,product_id,quantity", "source,target,time", "a,b,jaccard_index", "from,to,paid", "from,to,trips_per_day",
			"node1,node2,weight,source", "Source,Target,Weight,Start,End", "gene1,gene2,weight,source_db,target_db",
			"user,item,weight,valid_from,valid_to", "start,end,weight,start_lat,end_lat", "node_id,neighbor,hops",
			"level_0,level_1,0", "page,link,clicks", "user_id,item,plays", "gene,disease,weight,source",
			"source,target,id", "source,target,timestamp", "source,target,year", "a,b,edge_id", "source,target,type", "source,target,Index",
			"Person.id,Person.id,creationDate", "source,target,visits_to_date", "source,target,percent_id", "as1,as2,relationship",
			"user_a,user_b,weight,followers,following", "u,v,weight,pickup,dropoff", "u,v,weight,prev,next", "start,end,weight,from_zone,to_zone",
			"source_type,target_type,n", "from_year,to_year,n", "person_id,friend_id,messages_to", "author,coauthor,papers_cited",
			"user_index,item_index,plays",
		},
		"10>0": {
			"to_address,from_address", "receiver,sender", "Recipient ID,Sender ID", "callee,caller", "followed,follower", "cited,citing",
			"dstip,srcip", "targets,sources", "payee,payer", "nach,von", "arrivalAirport,departureAirport", ":END_ID(Film),who:START_ID(Person)",
		},
		"10>20": {
			",user,item", "Unnamed: 0,user,item", "index,a,b", "edge_id,node_a,node_b", "id,u,v", "date,user1,user2", "game,winner,loser",
			"block,from_address,to_address", "subject,sender,recipient", "n,mentor,mentee", "...1,user,item", "id,u,v,timestamp",
		},
		"10>20:30": {"id,from,to,year", ",a,b,year"},
		"20>30":    {",Unnamed: 0,user,item", "block,hash,sender,receiver"},
		"0>20":     {"entity1,relation,entity2", "source,relation,target", ":START_ID,:TYPE,:END_ID"},
		"0>20=10":  {"head,relation,tail", "h,r,t", "subject,predicate,object", "head_id,relation_id,tail_id"},
		"0>10=20":  {"head,tail,relation", `source,target,"type"`},
	} {
		for _, headings := range headers {
			edges, err := readEdges(under(headings))
			if assert.NoError(t, err, headings) {
				first, _, _ := strings.Cut(spelled(edges), "/")
				assert.Equal(t, want, first, headings)
			}
		}
	}
}

func TestHeadingsThatLeaveDoubt(t *testing.T) {
	for cause, headers := range map[string][]string{
		"could run either way": {"child,parent", "tail,head", "user,follower", "paper,cited_by", "target,drug", "mentee,mentor", "recipient_id,sender"},
		"could be an end": {
			"id,user,item", "index,user,item", "date,user,item", "user,rating,item", "lhs,rel,rhs", "X,a,b", "t,i,j", "block,user_id,item_id",
			"review_id,user,item", "review_id,user_id,item_id,weight", "order_id,customer_id,product", "memo,account,recipient",
			"ACTIONID,USERID,TARGETID,TIMESTAMP", "interaction_id,user_id,item", "interaction_id,user_id,item,weight", "uuid,user,item", "pk,user,item",
			"S.No,user,item", "Sr No,user,item", "rowname,user,item", "row.names,user,item", "df_index,user,item", "__index_level_0__,user,item",
			"memo,account,sent_to", "start_time,end_time,user,item,weight",
		},
		"but so could others": {
			"from_id,from_name,to_id,to_name", "src_ip,src_port,dst_ip,dst_port", "user,item,page_from,page_to",
			"x,y,sender,receiver", "block,hash,value,sender,receiver",
		},
		"could be nodes or times": {"a,b,start,end", "sender,receiver,start,end", "start,end,source,target", "departure,arrival,from_city,to_city"},
		"could be the weight":     {"amount,sender,receiver", "km,town_a,town_b"},
	} {
		for _, headings := range headers {
			_, err := readEdges(under(headings))
			assert.ErrorIs(t, err, graphio.ErrFormat, headings)
			assert.ErrorContains(t, err, cause, headings)
			assert.ErrorContains(t, err, "or Headings(", headings)

			names := strings.Split(headings, ",")
			edges, err := readEdges(under(headings), graphio.Headings(names[1], names[0], "", ""))
			require.NoError(t, err, headings)
			assert.Equal(t, "10>0/11>1", spelled(edges), headings)
		}
	}
}

const wordNet = "0171\t_part_of\t0245\n0245\t_kind_of\t0399\n0399\t_part_of\t0171\n"

var settled = []edgeListCase{
	{"head,relation,tail\nfox,eats,hen\nhen,eats,corn\n", with(relabel), "fox>hen=eats/hen>corn=eats"},
	{"receiver,sender\nann,bob\n", with(relabel), "bob>ann"},
	{"head,tail\ntail,fin\n", with(relabel), "head>tail/tail>fin"},
	{"src_a,dst_a\nsrc_a,dst_b\n", with(relabel), "src_a>dst_a/src_a>dst_b"},
	{"user,recipient,source\n1,2,web\n", nil, "1>2"},
	{"source,target,percent_id\n1,2,98.5\n", nil, "1>2:98.5"},
	{"id,a,b,note\n0,5,6,\n1,6,7,\n", nil, "5>6/6>7"},
	{"receiver\tsender\tnote\n5\t6\n", nil, "6>5"},
	{"id,neighbor,sim\n1,2,0.5\n", nil, "1>2:0.5"},
	{"1001,apple,3\n1002,pear,5\n", with(relabel), "1001>apple:3/1002>pear:5"},
	{"# time u v\n9 0 1\n", nil, "0>1"},
	{"% receiver sender\n0 1\n", nil, "1>0"},
	{"\"V1\" \"V2\"\n\"1\" 5 6\n\"2\" 6 7\n", nil, "5>6/6>7"},
	{"\"to\" \"from\" \"km\"\n\"1\" \"a\" \"b\" 3\n", with(relabel), "b>a:3"},
	{"Road network\n0 1 5\n1 2 6\n", nil, "0>1:5/1>2:6"},
	{",0,1\n0,5,6\n1,6,7\n", with(header), "5>6/6>7"},
	{"#,user,item\n1,5,6\n", nil, "5>6"},
	{"# Edge list file\n1 5 6\n", nil, "1>5:6"},
	{"% asym positive\n1 2\t3\t1700000000\n", nil, "1>2:3"},
	{"city_a,city_b,weight,departure,arrival\nRome,Oslo,3,08:00,10:00\n", with(relabel), "Rome>Oslo:3"},
	{"start,end,start_name,end_name,weight\n1,2,x,y,3\n", with(relabel), "1>2:3"},
	{"user,item,plays\n1,apple,3\n2,pear,5\n", with(relabel), "1>apple:3/2>pear:5"},
	{"user_id,artist,plays\n1,abba,3\n2,queen,5\n", with(relabel), "1>abba:3/2>queen:5"},
	{"order_id,product_id,units\n1,10,2\n1,11,3\n", nil, "1>10:2/1>11:3"},
	{"id,neighbor,hops\n1,10,2\n1,11,3\n", nil, "1>10:2/1>11:3"},
	{"id,u,v,visits_to_date\n0,1,2,3.5\n", nil, "1>2:3.5"},
	{"Road network,,,May 2020\n0,1,5\n", nil, "0>1:5"},
	{",,Road network\n0,1\n", nil, "0>1"},
	{"# to from %\n0 1 5\n", nil, "1>0:5"},
	{"# head relation tail\n0 7 1\n", nil, "0>1=7"},
	{"0 1 {'color': u'red', u'weight': 2}\n", nil, "0>1:2"},
	{"0 1 {u'weight': 2}\n1 2 {u'weight': u'3'}\n", nil, "0>1:2/1>2:3"},
	{"PAR1,F2\nF2,PAR1\n", with(relabel), "PAR1>F2/F2>PAR1"},

	{wordNet, with(relabel, graphio.TypeColumn(2)), "0171>0245=_part_of/0245>0399=_kind_of/0399>0171=_part_of"},
	{"7 0 1 2.5\n", with(graphio.TypeColumn(1)), "0>1:2.5=7"},
	{strings.Repeat("0 1 7\n", 150), with(graphio.Columns(1, 2, 0), graphio.TypeColumn(3)), strings.Repeat("/0>1=7", 150)[1:]},
	{"a,kind,b\nx,road,y\n", with(relabel, header, graphio.TypeColumn(2)), "x>y=road"},
	{"Calls;May;all;mine\nHow;Who;Whom;Min\nfax;ann;bob;1,5\n", with(relabel, graphio.Headings("who", "whom", "min", "how")), "ann>bob:1.5=fax"},
	{"#p\tq\tscore\nx\ty\t3\n", with(relabel, graphio.Headings("q", "p", "", "")), "y>x"},
	{"a,A,weight\n0,1,2\n", with(graphio.Headings("A", "a", "", "")), "1>0"},
	{",0,1\n0,5,6\n", with(graphio.Headings("1", "0", "", "")), "6>5"},

	{"0 1 {}\n1 2 {'color': 'red'}\n", nil, "0>1/1>2"},
	{"a b {'weight': 2.5, 'kind': 'x'}\nc d {'kind': \"it's\", 'weight': -1e-05}\n", with(relabel), "a>b:2.5/c>d:-1e-05"},
	{"New York,Rome,{'at': (1, 2), 'weight': np.float64(0.5)}\n", with(relabel), "New York>Rome:0.5"},
	{"0\t1\t{\"weight\": 3} # JSON\r\n", with(graphio.Columns(2, 1, 3)), "1>0:3"},
	{strings.Repeat("0 1 {}\n", 150) + "1 2 {'weight': 4}\n", nil, strings.Repeat("0>1:1/", 150) + "1>2:4"},
	{"{1} {}\n{} {2}\n", with(relabel), "{1}>{}/{}>{2}"},
}

var unsettled = []edgeListCase{
	{wordNet, with(relabel), "the relation of a triple, which takes TypeColumn(2)"},
	{"x\ty\tz\n" + wordNet, with(relabel), "the relation of a triple"},
	{"2024-01-31,5,6\n2024-02-01,6,7\n", with(relabel), "one of the first two columns has dates; pass Columns"},
	{"src_a,dst_a\nsrc_b,dst_b\n", with(relabel), "could be a header or an edge"},
	{"V1 V2\n1 5 6\n2 6 7\n", nil, `line 1: "V1 V2" could be a title, or a header that leaves out a first column of row numbers`},
	{" user item\n0 5 6\n1 6 7\n", nil, "leaves out a first column"},
	{",0,1\n0,5,6\n", nil, `line 1: ",0,1" could be a header or an edge; pass Header`},
	{"Unnamed: 0,0,1\n0,5,6\n", with(relabel), "could be a header or an edge"},
	{"created,user,item,weight\n2020-01-01,1,2,5\n", with(relabel), `"item" could be an end`},
	{"sent,author,reader,count\n2020-01-01 10:00,ann,bob,5\n", with(relabel), `"reader" could be an end`},
	{"review_id,user_id,business,stars\n0,5,cafe,4\n1,5,bar,3\n", with(relabel), `"business" could be an end`},
	{"index,user,item\n0,5,6\n0,5,7\n", nil, `"item" could be an end`},
	{"start,end,start_stop,end_stop\n08:00,10:00,Rome,Oslo\n", with(relabel), "could be nodes or times"},
	{"from,to,amount,date\n0,1,5,20200101\n", nil, `either "amount" or "date" could be the weight`},
	{"lhs\tverb\trhs\n" + wordNet, with(relabel), "the relation of a triple"},
	{"# date user item\n20200101 5 6\n", nil, `"item" could be an end`},
	{"# Id User Item\n0 5 6\n", nil, `"Item" could be an end`},
	{"# id user item\n0 5 6\n", nil, `"item" could be an end`},
	{"id,a,b\n0,5,6\n1,6,7\nTotal,11,13\n", nil, `line 4: "Total,11,13" is a row of totals`},
	{"date,from,to\n2024-01-05,3,1\n2024-02-17,2,3\nTotal,5,4\n", nil, `line 4: "Total,5,4" is a row of totals`},
	{"from,to\n#DIV/0!,1\n1,2\n", nil, `line 2: "#DIV/0!,1" starts with a spreadsheet's error`},
	{"1\t2\n#N/A\t1\n", with(graphio.Relabel()), `line 2: "#N/A\t1" starts with a spreadsheet's error`},
	{"from,to\n0,\n1,\n", nil, `line 2: column 2 is empty`},
	{";A;B\nA;0;1\nB;1;0\n", nil, "as in an adjacency matrix"},

	{"1,2,\n2,3,4\n", nil, `graph file: line 1: column 3 is empty: "1,2,"; fill it in`},
	{"\"a\"\t\"b\"\t\"\"\nb\tc\t4\n", with(relabel), "line 1: column 3 is empty"},
	{strings.Repeat("1;2;\n", 150) + "2;3;4\n", nil, "line 1: column 3 is empty"},

	{"a,b\n0,1\n", with(graphio.Headings("a", "b", "km", "")), `line 1: want one column headed "km", but the header is "a,b"`},
	{"a,b,b\n0,1,2\n", with(graphio.Headings("a", "b", "", "")), `want one column headed "b"`},
	{"0,1\n", with(graphio.Headings("a", "b", "", "")), `want one column headed "a"`},
	{"a,b\n0,1\n", with(graphio.Headings("a", "A", "", "")), "name the same column"},
	{cleanRoads, with(graphio.TypeColumn(2)), "column 2 cannot be the type"},
	{"0,,1\n", with(graphio.TypeColumn(2)), "line 1: type is empty"},
	{"0,1\n", with(graphio.TypeColumn(3)), "line 1: want 3 columns"},

	{"0 1 {}\n1 2 {'weight': 4\n", nil, "line 2: want one dictionary"},
	{"0 1 {}\n1 2\n", nil, "line 2: want one dictionary"},
	{"0 1 {'weight': None}\n", nil, `line 1: the weight "None" is not a number`},
	{"Route 66 5 {}\n", with(relabel), "want two nodes before the dictionary"},
	{"#go bob {}\nann bob {}\n", with(relabel), "could be a comment or an edge"},
	{"% bip unweighted\n1 1\n", with(relabel), `the source "1" and the destination of that name are two nodes`},

	{"PAR1\x15\x04\x15\x30", nil, "it is a Parquet file, not text; save it as CSV"},
	{"PK\x03\x04\x14\x00", nil, "it is a zip archive, not text; unzip it"},
	{"BZh91AY&SY\x01", nil, "it is a bzip2 file"},
	{"out.a" + strings.Repeat("\x00", 252) + "ustar\x00", nil, "it is a tar archive"},
}

func TestCommentsThatAreNoHeader(t *testing.T) {
	for _, comment := range []string{
		"u v weight\n# ---- ---- ------", "follower -> followee", "source -> target", "winner beats loser", "--- edges ---", "* * *",
		"Date created today", "Date: 2020-01-01 final", "Year of data", "Graph A B", "columns: u v", "columns: sender receiver",
	} {
		edges, err := readEdges("# " + comment + "\n0 1 5\n1 2 6\n")
		if assert.NoError(t, err, comment) {
			assert.Equal(t, "0>1:5/1>2:6", spelled(edges), comment)
		}
	}
}

func TestOptionsThatContradictEachOther(t *testing.T) {
	for _, opt := range with(noHeader, graphio.Columns(1, 2, 0), graphio.TypeColumn(3)) {
		_, err := readEdges("a,b,c\n0,1,2\n", graphio.Headings("a", "b", "", "c"), opt)
		assert.ErrorContains(t, err, "Headings")
	}
}

func TestTypesAreNumberedAsTheyAppear(t *testing.T) {
	edges, err := readEdges("0 9 1\n1 3 2\n2 9 0\n", graphio.TypeColumn(2))
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 1, 0}, edges.Types)
	assert.Equal(t, []string{"9", "3"}, edges.TypeNames)
}

func TestKONECT(t *testing.T) {
	for first, want := range map[string]graphio.EdgeList{
		"% sym unweighted":         {NumSrc: 6, NumDst: 6, Symmetric: true},
		"%sym":                     {NumSrc: 6, NumDst: 6, Symmetric: true},
		"% bip positive\r":         {NumSrc: 3, NumDst: 6, Bipartite: true},
		"% asym unweighted":        {NumSrc: 6, NumDst: 6},
		"% symbols":                {NumSrc: 6, NumDst: 6},
		"% bip is not meant here":  {NumSrc: 6, NumDst: 6},
		"% note\n% sym unweighted": {NumSrc: 6, NumDst: 6},
	} {
		want.Src, want.Dst = []int64{1, 2}, []int64{5, 1}
		got, err := readEdges(first + "\n% 2 2 5\n1 5\n2 1\n")
		require.NoError(t, err, first)
		assert.Equal(t, &want, got, first)

		got, err = read(written(t, graphio.WriteMatrixMarket, got))
		require.NoError(t, err, first)
		assert.Equal(t, &want, got, first)
	}
	named, err := readEdges("% bip unweighted\nann tea\nbob tea\n", relabel)
	require.NoError(t, err)
	assert.Equal(t, "ann>tea/bob>tea", spelled(named))
	assert.True(t, named.Bipartite)
}
