package cases

func orderCases() table {
	return table{
		"argsort": {
			"x=[5,67]",
			"x=[3,5,19]{~ties,~special} axis={0,1,2} descending={false,true}",
			"x={[],[1],[0,3],[3,0]}",
			"only=float32,int8 x={[101,499],[2,20001]} axis={0,1}",
		},
		"nonzero": {
			"condition=[5,67]~ties",
			"condition={[],[0,3],[9],[2,3,4,5]}{~ties,~special}",
			"only=bool,float32 condition=[301,499]~ties",
		},
		"unique": {
			"x=[5,67]~ties",
			"x={[],[0],[3,37]}~special sorted={true,false}",
			"x={[19,2],[2,19,1],[0,3],[3,0]}~ties axis={0,1,-1} sorted={true,false}",
			"only=float32,int8 x=[20001,2] axis={[],0} sorted={true,false}",
		},
		"non_max_suppression": {
			"boxes=[2,33,4] scores=[2,3,33] max_per_class=9 iou_threshold=0.3",
			"boxes=[1,33,4]{,~ties,~nonfinite} scores=[1,2,33]{~ties,~special} max_per_class={0,99} iou_threshold={0,0.5,1} centered={false,true}",
			"boxes=[1,33,4] scores=[1,2,33] max_per_class=9 iou_threshold=0.5 score_threshold={0,9}",
			"boxes=[1,0,4] scores=[1,2,0] max_per_class=9 iou_threshold=0.5",
			"only=float32 boxes=[1,5001,4] scores=[1,3,5001] max_per_class=300 iou_threshold=0.5",
		},
	}
}
