progress_bar:
  _target_: tallib.callbacks.ProgressBar
result_files:
  _target_: tallib.callbacks.ResultFiles
score_table:
  _target_: tallib.callbacks.ScoreTable
report:
  _target_: tallib.callbacks.Report
