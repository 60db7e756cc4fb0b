import tf_teach

taught = tf_teach.train("hmat_one_box.gin", gin_params=["Hmat.teaching_sessions = 2"], seed=1)
print(taught)  # The table that the launcher prints.
print(taught.summary["auc"], taught.summary["no_advice"]["auc"])
print(tf_teach.evaluate(taught.root_dir, episodes=200, gif="team.gif"))

tf_teach.sweep("hmat_one_box.gin", vary={"student/Td3.imitation": [0.0, 100.0]}, root_dir="runs/s")
print(tf_teach.report("runs/s", out_dir="report"))
