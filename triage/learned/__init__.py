"""An optional ranking, learnt from labels, toward likely failures or likely judge errors."""
