# @package data
defaults:
  - loading
  - _self_

class_scores: null  # an outside classifier's file, which then labels the test videos' proposals
