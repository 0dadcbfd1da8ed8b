package cases

func resampleCases() table {
	const methods = " interp_method={nearest,linear,cubic}"
	return table{
		"interpolate": {
			"x=[2,3,4,5] out_size=7,8" + methods,
			"x=[2,6,7] out_size={[1,1],[4,3],[6,17]} coordinate_mode={half_pixel,pytorch_half_pixel,asymmetric,asymmetric_centres,align_corners}" + methods,
			"x=[2,6,7] scale={[0.6,0.8],[2,2.5],[1,1]} coordinate_mode={half_pixel,half_pixel_symmetric}" + methods,
			"x=[3,6] out_size={4,12} coordinate_mode=asymmetric nearest_mode={round_prefer_floor,round_prefer_ceil,floor,ceil}",
			"x=[2,19,23] out_size=5,30 interp_method={linear,cubic} antialias={false,true} exclude_outside={false,true} cubic_coefficient=-0.5",
			"x=[2,5,6,3] out_size={[4,9],[1,1]} axes={[1,2],[-2,0]} coordinate_mode=crop roi={[0.25,-0.3,1.4,0.7],[1,1,0,0]} extrapolation_value=7" + methods,
			"x=[3,4,5,2] out_size=5,3,8 axes=0,1,2" + methods,
			"x=[4,5] out_size=6,6 scale=1.25,1.25" + methods,
			"x={[0,3,4],[2,3,4]} out_size={[0,2],[5,5]}" + methods,
			"x=[3,9,9]~nonfinite scale=2,2" + methods,
			wide + "x=[3,61,67] out_size={[122,134],[20,31]} antialias=true" + methods,
			single + "x=[2,9001] scale={0.1,2}" + methods,
			single + "x=[3,9001] out_size=5 axes=0" + methods,
		},
		"grid_sample": {
			"x=[2,3,4,5] grid=[2,3,6,2]",
			"x=[1,2,{1,4},5] grid=[1,7,6,2]~-4..4 mode={bilinear,nearest,bicubic} padding_mode={zeros,border,reflection} align_corners={false,true}",
			"x=[2,2,3,4,5] grid=[2,3,2,4,3]~-1.2..1.2 mode={bilinear,nearest,bicubic}",
			"x=[2,35,9] grid=[2,11,1] mode={bilinear,nearest,bicubic}",
			"x=[1,{0,2},3,3] grid=[1,{0,2},2,2]",
			"x=[1,2,4,4] grid=[1,9,9,2]~special padding_mode={zeros,border}",
			wide + "x=[2,35,19,23] grid=[2,31,29,2]~-1..1",
		},
		"roi_align": {
			"x=[1,3,9,11] boxes=:[[1,2,7,8],[0,0,11,9]] pooled_height=2 pooled_width=3",
			"x=[2,3,9,11] boxes=[5,4]~-4..24 batch_indices=int64[5]~0..2 pooled_height=2 pooled_width=2 spatial_scale=0.5 sampling_ratio={-1,2} aligned={false,true} mode={avg,max}",
			"x=[3,2,5,5] boxes=[3,4]~0..5 boxes_num=int32:[1,0,2]",
			"x=[1,2,5,5] boxes=[0,4]",
			wide + "x=[1,2,5,5] boxes=:[[-1e30,-1e30,1e30,1e30],[-1e6,2,1e6,3]] mode={avg,max}",
			"x=[1,2,5,5] boxes=:[[0,0,nan,1]] fails",
			"x=[2,2,5,5] boxes=[2,4] {batch_indices=int64:[0,2],boxes_num=int64:[1,2],boxes_num=int64:[1,0]} fails",
			wide + "x=[1,35,31,37] boxes=[19,4]~0..31 pooled_height=8 pooled_width=8 sampling_ratio=2",
		},
	}
}
